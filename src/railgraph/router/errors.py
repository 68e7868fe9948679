"""Why a router gave no result. LangGraph's default `RetryPolicy` leaves a `RuntimeError` alone."""

from __future__ import annotations

from collections.abc import Iterable

from railgraph.core.errors import InputError, OutputError, RailgraphError


class NoMatchError(RailgraphError, LookupError):
    """No endpoint fits the request, or a write does not fit it beyond doubt. Nothing has run."""


class ArgumentError(InputError):
    """The arguments or the fields do not fit the endpoint. `missing` names the absent arguments."""

    def __init__(self, message: str, missing: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.missing = list(missing)


class DeniedError(RailgraphError, RuntimeError):
    """The policy does not allow the call, or it was not approved. Nothing has run."""


class DriftError(RailgraphError):
    """The endpoint is no longer the one that the plan was made for. Nothing has run."""


class InvalidResultError(OutputError, RuntimeError):
    """The call was made, but its result breaks the output schema. `data` is that result."""

    def __init__(self, message: str, data: object) -> None:
        super().__init__(message)
        self.data = data
