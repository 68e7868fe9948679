"""Says what an exception of the SDK means for the call that met it."""

from __future__ import annotations

import httpx2
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types import PARSE_ERROR
from pydantic import ValidationError

from railgraph.core import waits
from railgraph.core.errors import ToolError, reason_of
from railgraph.core.secrets import redact
from railgraph.router.mcp.targets import Target
from railgraph.router.mcp.transports import Exchange

TOO_LARGE = "sent more than `max_response` allows; ask for less, or raise that limit"

_STAND_IN = "Server returned an error response"  # the SDK's text for a body that is no JSON-RPC


def failure_of(error: BaseException, exchange: Exchange, target: Target, stderr: str) -> ToolError:
    def failed(text: str, status: int | None = None, *, ran: bool, again: bool) -> ToolError:
        text = redact(f"{target.label} {text}", target.secrets)[:4000]
        return ToolError(text, status, may_have_run=ran, is_transient=again)

    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    said = _said(error)
    words = f". Its standard error ends:\n{stderr}" if stderr else ""
    if exchange.is_too_large or (said.startswith("SSE stream failed") and "limit" in said):
        return failed(TOO_LARGE, ran=True, again=False)
    if (response := exchange.refusal) is not None and isinstance(error, MCPError):
        status = response.status_code
        said = response.text if said == _STAND_IN and response.is_closed else said
        said += "; check the credentials in `headers`" if status in (401, 403) else ""
        again = status in (408, 429) or status >= 500 or is_forgotten(exchange)
        ran = status >= 500 and status != 503
        failure = failed(f"answered HTTP {status}: {said}", status, ran=ran, again=again)
        failure.retry_after = waits.retry_after(response.headers)
        return failure
    if isinstance(error.__cause__, httpx2.ConnectError):
        return failed(f"cannot be reached: {error.__cause__}", ran=False, again=True)
    if isinstance(error, ConnectionClosedError):
        return failed(f"was lost before it answered{words}", ran=True, again=True)
    if isinstance(error, TimeoutError):
        return failed(f"did not answer within `timeout`{words}", ran=False, again=True)
    if isinstance(error, OSError):
        hint = "check the command, in which each argument is an item of its own"
        return failed(f"cannot be started: {error.strerror}; {hint}", ran=False, again=False)
    if isinstance(error, MCPError) and error.code != PARSE_ERROR:
        return failed(f"answered with error {error.code}: {said}", ran=False, again=False)
    # The later lines of a parser's message quote a part of its input, maybe half a credential.
    said = said.partition("\n")[0]
    return failed(f"gave an answer that cannot be used: {said}", ran=True, again=False)


def is_forgotten(exchange: Exchange) -> bool:
    """The server no longer has the session. The protocol says 404, and many servers say 400."""
    if (response := exchange.refusal) is None:
        return False
    return response.status_code in (400, 404) and "mcp-session-id" in response.request.headers


def first_problem(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"


def _said(error: BaseException) -> str:
    if isinstance(error, MCPError):
        return f"{error.message} ({error.data})" if error.data else error.message
    return first_problem(error) if isinstance(error, ValidationError) else reason_of(error)
