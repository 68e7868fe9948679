"""Judges a failed request: whether to try again, how long to wait, and what to report."""

from __future__ import annotations

import re

from railgraph.core import waits
from railgraph.core.drivers import DeadlineError
from railgraph.core.errors import ProviderError
from railgraph.core.secrets import unless_it_leaks
from railgraph.models.model import Model

_NETWORK_ERRORS = {"ConnectionError", "TimeoutError", "TransportError", "APIConnectionError"}
_TRANSIENT_IN_A_STREAM = re.compile(r"overloaded_error|api_error|rate_limit_error")
_ABOUT_THE_SCHEMA = re.compile(r"schema|response_format|output_config|grammar|tool", re.IGNORECASE)


def status_of(error: BaseException) -> int | None:
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status", "code"):
            if isinstance(status := getattr(holder, name, None), int) and 400 <= status < 600:
                return status
    return None


def is_transient(error: Exception) -> bool:
    details = f"{error} {getattr(error, 'body', '')}"
    if "insufficient_quota" in details:  # a 429 that no wait will mend
        return False
    if (status := status_of(error)) is not None:
        return status in (408, 409, 429) or (status >= 500 and status != 501)
    return (
        getattr(error, "is_retryable", False)
        or any(cls.__name__ in _NETWORK_ERRORS for cls in type(error).__mro__)
        or bool(_TRANSIENT_IN_A_STREAM.search(details))
    )


def rejects_schema(error: ProviderError) -> bool:
    return error.status in (400, 422) and bool(_ABOUT_THE_SCHEMA.search(str(error)))


def wait_after(error: Exception, failures: int) -> float:
    return waits.wait_after(failures, _asked(error))


def hold_after(error: Exception) -> float:
    """The seconds for which the provider wants no request at all."""
    asked = _asked(error) if status_of(error) == 429 and is_transient(error) else None
    return min(asked or 0.0, waits.LONGEST_WAIT)


def _asked(error: Exception) -> float | None:
    return waits.retry_after(getattr(getattr(error, "response", None), "headers", None) or {})


def describe(error: Exception, model: Model) -> str:
    if isinstance(error, DeadlineError):
        return f"timed out after {model.timeout:g} s"
    text = model.redact(str(error))
    text = text if len(text) <= 600 else f"{text[:600]}..."
    return text if isinstance(error, ProviderError) else f"{type(error).__name__}: {text}"


def give_up(error: Exception, model: Model, attempts: int) -> ProviderError:
    tries = f" {attempts} times" if attempts > 1 else ""
    result = ProviderError(
        f"`{model.name}` failed{tries}: {describe(error, model)}", status_of(error)
    )
    result.__cause__ = unless_it_leaks(error, model.secrets)
    return result
