"""Why the server refuses a request, and the HTTP status of each reason."""

from __future__ import annotations

from starlette.responses import Response

from railgraph.machine.protocol import ErrorCode, Problem

STATUSES: dict[ErrorCode, int] = {
    "unauthorized": 401,
    "not_found": 404,
    "exists": 409,
    "version": 409,
    "conflict": 409,
    "busy": 409,
    "audit": 409,
    "too_large": 413,
    "invalid": 422,
    "too_many": 429,
    "unavailable": 503,
}
_HEADERS = {
    "unauthorized": {"WWW-Authenticate": "Bearer"},
    "busy": {"Retry-After": "1"},
    "too_many": {"Retry-After": "1"},
}


class RefusedError(Exception):
    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code = code

    def response(self) -> Response:
        message = str(self).encode(errors="backslashreplace").decode()
        body = Problem(code=self.code, message=message).model_dump_json()
        return Response(body, STATUSES[self.code], _HEADERS.get(self.code), "application/json")
