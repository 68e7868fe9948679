"""The errors that railgraph raises. A user's mistake and a model's misbehaviour differ in type."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from railgraph.core.diagnostics import Diagnostic, in_order
from railgraph.core.usage import Usage


class RailgraphError(Exception):
    """The base of every error that railgraph raises."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses have their own constructors, which `Exception` would call with the message.
        return type(self).__new__, (type(self), *self.args), self.__dict__


class CompileError(RailgraphError):
    """The pipeline is unsound. `diagnostics` holds every problem that was found."""

    def __init__(self, diagnostics: Iterable[Diagnostic], subject: object = None) -> None:
        self.diagnostics = in_order(diagnostics)
        self._subject = subject  # lets `railgraph check` go on to the prompts and models
        count = len(self.diagnostics)
        title = f"found {count} problem{'' if count == 1 else 's'}"
        super().__init__("\n\n".join([title, *map(str, self.diagnostics)]))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.diagnostics,)


class ConfigError(RailgraphError, ValueError):
    """An argument or a setting has a value that cannot be used."""


class InputError(RailgraphError, ValueError):
    """The input, the context, the id or an answer does not fit the run. No node has run."""


class TakenError(InputError):
    """A stored run has this id already."""


class OutputError(RailgraphError):
    """A node produced something that its declaration does not allow."""


class StoppedError(RailgraphError):
    """Work was given up because something else failed, or the caller went away."""


class LoopLimitError(RailgraphError):
    """A `Loop`, a `while` or an agent used up its turns. `last` is a `Loop`'s final output."""

    def __init__(self, message: str, last: object) -> None:
        super().__init__(message)
        self.last = last


class BudgetError(RailgraphError):
    """The run has spent its tokens or its model calls, or a router's `Budget` has no call left.

    For a run, `limit` is the name of the setting.
    """

    def __init__(self, message: str, limit: str = "") -> None:
        super().__init__(message)
        self.limit = limit


class ToolError(RailgraphError, RuntimeError):
    """A tool was called, and failed. `status` is the HTTP status, if there was one.

    `may_have_run` says that the answer was lost, so a write may have taken effect. It is a
    `RuntimeError` because LangGraph's default `RetryPolicy` would otherwise repeat the call.
    """

    def __init__(
        self,
        message: str,
        status: int | None = None,
        *,
        may_have_run: bool = False,
        is_transient: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.may_have_run = may_have_run
        self.is_transient = is_transient
        self.retry_after = retry_after


class ModelError(RailgraphError):
    """A model call gave no usable answer."""


class ProviderError(ModelError):
    """The request failed or timed out. `status` is the HTTP status, if there was one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RefusalError(ModelError):
    """The model or its provider declined. `refusal` is what it said."""

    def __init__(self, message: str, refusal: str) -> None:
        super().__init__(message)
        self.refusal = refusal


class TruncationError(ModelError):
    """The reply was cut off before its end."""


class InvalidReplyError(ModelError):
    """The reply still did not fit the output type after the repairs. `reply` is the last one."""

    def __init__(self, message: str, reply: str) -> None:
        super().__init__(message)
        self.reply = reply


class NodeError(RailgraphError):
    """A node failed. `__cause__` is the reason; `outputs` and `usage` hold what was done."""

    def __init__(self, path: tuple[str, ...], run_id: str, reason: str) -> None:
        self.path = path
        self.node = node_of(path)
        self.run_id = run_id
        self.reason = reason
        self.outputs: Mapping[str, Any] = {}
        self.usage = Usage()
        self.tool_calls: list[Any] = []
        super().__init__(f"node `{show_path(path)}` failed in run `{run_id}`: {reason}")


class ConflictError(RailgraphError):
    """Someone else got there first: the run has another owner, or the question has an answer."""


class ChangedError(RailgraphError):
    """The pipeline is not the one that the run began with. `changes` says how they differ."""

    def __init__(self, message: str, changes: Iterable[str]) -> None:
        super().__init__(message)
        self.changes = list(changes)


class EffectError(RailgraphError):
    """A fork might repeat an effect of its origin, so it was not made. `effects` lists them."""

    def __init__(self, message: str, effects: Iterable[str]) -> None:
        super().__init__(message)
        self.effects = list(effects)


class StorageError(RailgraphError):
    """The run database cannot be reached, read or written. What it holds is whole."""


class DrawingError(RailgraphError):
    """A diagram is too large to draw, or its layout failed."""


class RejectedError(RailgraphError):
    """The run was rejected, and it is a subgraph, whose parent must not go on."""


class AuditError(RailgraphError):
    """A machine's audit was changed, or does not agree with the machine or the stored state."""


class ControlError(RailgraphError):
    """The control server cannot be reached, or refuses. `status` is its HTTP status, if any."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class TemporalError(RailgraphError):
    """Temporal cannot be reached, or refuses."""


class Halt(BaseException):
    """Carries an error of railgraph's own past the `except` clauses of a `forward`."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


BETWEEN_CALLS: ContextVar[list[Halt] | None] = ContextVar("railgraph_between_calls", default=None)
"""Set while a graph runs the plain Python of a `forward`. It takes what must stop the run."""


@dataclass(frozen=True, slots=True)
class Failure:
    """Stands in for the output of an item that failed under `Each(on_error="collect")`."""

    error: str
    """The name of the exception's class."""
    message: str


def reason_of(error: BaseException) -> str:
    if isinstance(error, RailgraphError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def node_of(path: tuple[str, ...]) -> str:
    """The dotted name of the node at a path, without its items, variants and iterations."""
    return ".".join(part for part in path if not part.startswith("["))


def show_path(path: tuple[str, ...]) -> str:
    return "".join(part if part.startswith("[") else f".{part}" for part in path)[1:]
