"""The inspector's routes: its files, what the page reads, and what it asks to be done."""

from __future__ import annotations

import time
from collections.abc import Callable
from importlib import resources
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from railgraph.core.errors import (
    ConflictError,
    EffectError,
    RailgraphError,
    StorageError,
    TemporalError,
)
from railgraph.core.journaling import ABSENT
from railgraph.drawing import STYLE, VIEWPORT
from railgraph.inspector import fidelity, overview, requests
from railgraph.inspector.comparing import comparison_of
from railgraph.inspector.desk import Desk, Hindrance, MissingError
from railgraph.inspector.door import Door, reply
from railgraph.inspector.listing import forks_of, page_of
from railgraph.inspector.questions import Inbox
from railgraph.inspector.showing import Json, Values, clipped
from railgraph.inspector.steps import step_of
from railgraph.inspector.timeline import timeline_of
from railgraph.inspector.traces import Trace, Traces

M = TypeVar("M", bound=BaseModel)

MOST_BYTES = 8 * 2**20
_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_STATUSES = {
    MissingError: 404,
    ConflictError: 409,
    EffectError: 409,
    StorageError: 503,
    TemporalError: 503,
}


def make_app(desk: Desk, token: str, name: str) -> ASGIApp:
    """`name` is what the page calls the database."""
    folder = resources.files(__package__).joinpath("static")
    files = {f"/static/{one.name}": one.read_bytes() for one in folder.iterdir()}
    files["/static/drawing.css"] = STYLE.encode()
    files["/static/viewport.js"] = f"{VIEWPORT}\nexport {{ viewportOf }};\n".encode()
    routes = [_file(path, data, path.rpartition(".")[2]) for path, data in files.items()]
    routes.append(_file("/", files["/static/index.html"], "html"))
    app = Starlette(routes=[*routes, *_readings(desk, name), *_actions(desk)])
    return Door(app, token, frozenset(one.path for one in routes))


def _readings(desk: Desk, name: str) -> list[Route]:
    db, traces, inbox, now = desk.db, Traces(desk.db), Inbox(desk), time.time
    about = {"db": name, "targets": [one.plan.program.name for one in desk.graphs]}
    no_runs, started = {"runs": [], "has_more": False, "pipelines": []}, now()

    def trace(run_id: str) -> Trace:
        return traces.of(desk.record(run_id))

    def pulse(asked: requests.OfRun, _: Values) -> Json:
        """`around` is what changes with no write to the run: its forks, and the targets."""
        record = desk.record(asked.run)
        version = [record.created, record.revision, record.status]
        return {"version": version, "around": [started, forks_of(db, record.id)]}

    def editing(asked: requests.Editing, _: Values) -> Json:
        if isinstance(graph := desk.graph_for(desk.record(asked.run)), Hindrance):
            raise ConflictError(graph.reason)
        if asked.question:
            return {"warning": fidelity.of_question(db, graph.plan, asked.run, asked.question)}
        found = trace(asked.run)
        taker = desk.taker_for(found.record, found.step(asked.step))
        return {"warning": fidelity.of_step(db, graph.plan, asked.run, taker) if taker else ""}

    def step(asked: requests.OfStep, values: Values) -> Json:
        found = trace(asked.run)
        return step_of(desk, found, found.step(asked.step), values, now())

    def timeline(asked: requests.Rows, _: Values) -> Json:
        return timeline_of(trace(asked.run), asked.opened, asked.step, asked.find, now())

    def compare(asked: requests.Both, _: Values) -> Json:
        both = trace(asked.run), trace(asked.other)
        return comparison_of(db, *both, asked.start, now(), skips_alike=asked.only)

    run, part = requests.OfRun, requests.Part
    return [
        _get("about", requests.Nothing, lambda _, __: about | inbox.count()),
        _get(
            "runs", requests.Filters, lambda q, _: page_of(db, q) if desk.is_set_up() else no_runs
        ),
        _get("inbox", requests.Asking, lambda q, values: inbox.page(q.after, q.also, values)),
        _get("pulse", run, pulse),
        _get("run", run, lambda q, values: overview.state_of(desk, trace(q.run), values, now())),
        _get("drawing", run, lambda q, _: overview.drawing_of(db, desk.record(q.run))),
        _get("values", run, lambda q, values: overview.values_of(db, trace(q.run), values)),
        _get("audit", part, lambda q, v: overview.audit_of(db, desk.record(q.run), q.start, v)),
        _get("agents", part, lambda q, _: overview.agents_of(db, trace(q.run), q.start, now())),
        _get("timeline", requests.Rows, timeline),
        _get("step", requests.OfStep, step),
        _get("editing", requests.Editing, editing),
        _get("compare", requests.Both, compare),
    ]


def _actions(desk: Desk) -> list[Route]:
    def answer(asked: requests.Answering) -> None:
        desk.answer(asked.run, dict.fromkeys(asked.questions, asked.answer()))

    def fork(asked: requests.Forking) -> None:
        value = ABSENT if asked.value is None else asked.value.read()
        desk.fork(asked.run, asked.step, value, asked.fork_id, asked.accepted)

    return [
        _post("answer", requests.Answering, answer),
        _post("resume", requests.Resuming, lambda asked: desk.resume(asked.run, asked.revision)),
        _post("fork", requests.Forking, fork),
    ]


def _file(path: str, data: bytes, suffix: str) -> Route:
    async def send(_: Request) -> Response:
        return Response(data, media_type=_TYPES[suffix])

    return Route(path, send)


def _get(name: str, form: type[M], view: Callable[[M, Values], Json]) -> Route:
    def work(query: dict[str, str]) -> Json:
        wanted, values = query.pop("value", None), Values()
        shown = view(form.model_validate(query), values)
        if wanted is not None and wanted not in values.cut:
            raise MissingError("this value has changed meanwhile")
        return shown | {"now": time.time()} if wanted is None else {"text": values.cut[wanted]}

    def read(request: Request) -> Response:
        return _answered(lambda: work(dict(request.query_params)))

    return Route(f"/api/{name}", read)


def _post(name: str, form: type[M], act: Callable[[M], None]) -> Route:
    async def do(request: Request) -> Response:
        body, refusal = bytearray(), {"error": f"a request has {MOST_BYTES // 2**20} MiB at most"}
        if int(request.headers.get("content-length", 0)) > MOST_BYTES:
            return reply(refusal, 413)
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > MOST_BYTES:
                    return reply(refusal, 413)
        except ClientDisconnect:
            return reply({"error": "the request broke off"}, 400)
        return await run_in_threadpool(_answered, lambda: act(form.model_validate_json(body)))

    return Route(f"/api/{name}", do, methods=["POST"])


def _answered(work: Callable[[], Json | None]) -> Response:
    try:
        return reply(work() or {})
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the request"
        return reply({"error": clipped(f"{place}: {first['msg']}")}, 400)
    except RailgraphError as error:
        effects = {"effects": error.effects} if isinstance(error, EffectError) else {}
        return reply({"error": clipped(str(error)), **effects}, _STATUSES.get(type(error), 400))
