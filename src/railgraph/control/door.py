"""What every request to the API passes first: its key, its rate, and the size of its body."""

from __future__ import annotations

import codecs
import time
from dataclasses import dataclass

import anyio
from pydantic_core import from_json
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from railgraph.control.keys import holder_of
from railgraph.control.refusals import RefusedError
from railgraph.core.errors import StorageError
from railgraph.machine.protocol import PREFIX
from railgraph.runs.database import Database

DEEPEST = 64
_BURST_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Limits:
    rate: int
    """Requests a second for each key, and for all that have none together."""
    body: int


class Door:
    def __init__(self, app: ASGIApp, db: Database, limits: Limits) -> None:
        self._app, self._db, self._limits = app, db, limits
        self._allowances: dict[str | None, tuple[float, float]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(PREFIX):
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        try:
            scope["holder"] = await self._holder(headers.get("authorization", ""))
            body = await self._body(headers, receive)
        except RefusedError as refusal:
            await refusal.response()(scope, receive, send)
            return
        if body is None:  # the client has gone
            return
        unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, again, send)

    async def _holder(self, header: str) -> str:
        scheme, _, key = header.partition(" ")
        try:
            holder = await anyio.to_thread.run_sync(holder_of, self._db, key.strip())
        except StorageError:
            raise RefusedError("unavailable", "the run database cannot be used") from None
        holder = holder if scheme.lower() == "bearer" else None
        rate, now = self._limits.rate, time.monotonic()
        left, then = self._allowances.get(holder, (rate * _BURST_SECONDS, now))
        left = min(left + (now - then) * rate, rate * _BURST_SECONDS)
        if left < 1:
            raise RefusedError("too_many", f"the limit is {rate:,} requests a second for each key")
        self._allowances[holder] = left - 1, now
        if holder is None:
            raise RefusedError("unauthorized", "the API key is missing, unknown or revoked")
        return holder

    async def _body(self, headers: Headers, receive: Receive) -> bytes | None:
        most, body = self._limits.body, bytearray()
        too_large = RefusedError("too_large", f"the limit for a body is {most:,} bytes")
        if int(headers.get("content-length", 0)) > most:
            raise too_large
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            if len(body) > most:
                raise too_large
            if not message.get("more_body"):
                _check_json(bytes(body))
                return bytes(body)
        return None


def _check_json(body: bytes) -> None:
    try:
        level = [from_json(body.removeprefix(codecs.BOM_UTF8) or b"0", allow_inf_nan=False)]
    except ValueError as error:
        raise RefusedError("invalid", f"the body is no JSON: {error}") from None
    for _ in range(DEEPEST + 1):
        holders = [one for one in level if isinstance(one, list | dict)]
        if not holders:
            return
        level = [v for one in holders for v in (one.values() if isinstance(one, dict) else one)]
    raise RefusedError("invalid", f"the body is nested more than {DEEPEST} levels deep")
