"""The control server's routes."""

import logging
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Depends, FastAPI, Path, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from railgraph.control.door import Door, Limits
from railgraph.control.refusals import RefusedError
from railgraph.control.service import Service
from railgraph.core.errors import AuditError, StorageError
from railgraph.machine import protocol
from railgraph.machine.protocol import About, Entries, Problem, Resume, Start, Step, View

_AT_ONCE = 64
"""Requests that are worked on at a time. The others wait, and the health route does not."""

_REFUSALS = {
    401: "The key is missing, unknown or revoked.",
    404: "This key has no such run.",
    409: "Nothing was done. Only a request whose code is `busy` is worth sending again.",
    413: "The body is too large.",
    422: "The request does not fit.",
    429: "Too many requests.",
    503: "The run database cannot be used.",
}
_log = logging.getLogger("railgraph.control")

RunId = Annotated[str, Path(pattern=protocol.RUN_ID)]


def make_app(service: Service, limits: Limits) -> FastAPI:
    # The interactive pages would load their scripts from another host.
    app = FastAPI(
        title="railgraph control",
        version=version("railgraph"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={RequestValidationError: _invalid, HTTPException: _unrouted},
    )
    refusals: Any = {k: {"model": Problem, "description": v} for k, v in _REFUSALS.items()}
    bearer = Depends(HTTPBearer(auto_error=False))  # for the description; the door checks keys
    api = APIRouter(prefix=protocol.PREFIX, dependencies=[bearer], responses=refusals)
    threads = anyio.CapacityLimiter(_AT_ONCE)

    async def answer(request: Request, work: Callable[..., str], *given: object) -> Response:
        try:
            holder = request.scope["holder"]
            text = await anyio.to_thread.run_sync(work, holder, *given, limiter=threads)
        except RefusedError as refusal:
            return refusal.response()
        except AuditError as error:
            return RefusedError("audit", str(error)).response()
        except StorageError as error:
            return _unavailable(error)
        return Response(text, media_type="application/json")

    @api.get("/machine", operation_id="describe")
    async def describe() -> About:
        """The server's machine, and the version that each submission must name."""
        return service.about

    @api.post("/runs", response_model=View, operation_id="start")
    async def start(request: Request, body: Start) -> Response:
        """Begin a run, and take it as far as its first handler, a question, or its end."""
        return await answer(request, service.start, body)

    @api.get("/runs/{run_id}", response_model=View, operation_id="read")
    async def read(request: Request, run_id: RunId) -> Response:
        """A run as it stands."""
        return await answer(request, service.view, run_id)

    @api.post("/runs/{run_id}/steps", response_model=View, operation_id="submit")
    async def submit(request: Request, run_id: RunId, body: Step) -> Response:
        """Propose a handler's result. If the gate refuses it, the run ends as `rejected`."""
        return await answer(request, service.submit, run_id, body)

    @api.post("/runs/{run_id}/resume", response_model=View, operation_id="resume")
    async def resume(request: Request, run_id: RunId, body: Resume) -> Response:
        """Answer a run's questions, or carry on one that failed or was interrupted."""
        return await answer(request, service.resume, run_id, body)

    @api.get("/runs/{run_id}/audit", response_model=Entries, operation_id="audit")
    async def audit(request: Request, run_id: RunId) -> Response:
        """Each proposal, with its verdict."""
        return await answer(request, service.audit, run_id)

    @app.get("/health", operation_id="health", responses={503: refusals[503]})
    def health() -> Any:
        """Whether the server can read its database. It needs no key."""
        try:
            service.db.read(lambda c: c.exec_driver_sql("SELECT 1").all(), is_patient=False)
        except StorageError as error:
            return _unavailable(error)
        return {"status": "ok"}

    app.include_router(api)
    app.add_middleware(Door, db=service.db, limits=limits)
    return app


def _unavailable(error: StorageError) -> Response:
    _log.error("%s", error)  # it names the database, which is none of a client's business
    return RefusedError("unavailable", "the run database cannot be used").response()


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    found = (f"{'.'.join(map(str, e['loc']))[:200]}: {e['msg']}" for e in error.errors()[:8])
    return RefusedError("invalid", f"the request does not fit: {'; '.join(found)}").response()


async def _unrouted(request: Request, error: HTTPException) -> Response:
    response = RefusedError(
        "not_found", f"the server has no such route ({error.detail})"
    ).response()
    response.status_code = error.status_code
    response.headers.update(error.headers or {})
    return response
