"""Checks the host, the origin and the token of each request, and guards each reply."""

from __future__ import annotations

import hmac
import json
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port will do, so that a tunnel works. It is a foreign name that rebinding needs.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def reply(data: object, status: int = 200) -> Response:
    """In ASCII, since a stored text may hold half of a surrogate pair."""
    return Response(json.dumps(data, separators=(",", ":")), status, media_type="application/json")


class Door:
    """Only the files in `public` need no token. They hold nothing of any run."""

    def __init__(self, app: ASGIApp, token: str, public: frozenset[str]) -> None:
        self._app, self._due, self._public = app, f"Bearer {token}".encode(), public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return

        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, marked)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if not _OWN_HOST.fullmatch(host := headers.get("host", "")):
            return reply({"error": "the inspector answers only at 127.0.0.1 or localhost"}, 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return reply({"error": "the inspector answers only its own page"}, 403)
        given = headers.get("authorization", "").encode("latin-1")
        if scope["path"] not in self._public and not hmac.compare_digest(given, self._due):
            return reply({"error": "the token is missing, or is not this inspector's"}, 401)
        return None
