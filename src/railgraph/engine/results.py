"""What a run gives back."""

from __future__ import annotations

from collections.abc import Coroutine, Iterator, Mapping
from dataclasses import dataclass
from types import CodeType
from typing import Any, Literal, Protocol, TypeVar, overload

from railgraph.core.answers import Pending
from railgraph.core.handles import Handle
from railgraph.core.names import suggest
from railgraph.core.usage import Usage
from railgraph.runs.audit import Audit
from railgraph.tools.records import ToolCall

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class _Function(Protocol[T_co]):
    """A plain function. If a node matched this too, mypy would find some lookups ambiguous."""

    @property
    def __code__(self) -> CodeType: ...
    def __call__(self, *args: Any, **kwargs: Any) -> T_co: ...


@dataclass(frozen=True, slots=True, eq=False)
class Result(Mapping[str, Any]):
    """Each node's output, by its name or, with its type, by the node itself."""

    run_id: str
    status: Literal[
        "completed", "paused", "rejected", "stopped", "failed", "cancelled", "interrupted"
    ]
    """An agent is `"stopped"` when it reaches a limit before it has finished. Only the replay of a
    run that failed is `"failed"`; otherwise a failure raises. The last two come only from a
    workers' `Client`."""
    outputs: Mapping[str, Any]
    pending: list[Pending]
    usage: Usage
    """Of the whole run, with what it spent before it was resumed."""
    seconds: float
    tool_calls: list[ToolCall]
    reason: str
    """Why it was rejected or stopped, and where."""
    audit: Audit
    """Of a machine: each proposal, with its verdict."""

    @overload
    def __getitem__(self, key: Handle[T], /) -> T: ...
    @overload
    def __getitem__(self, key: _Function[Coroutine[Any, Any, T]], /) -> T: ...
    @overload
    def __getitem__(self, key: _Function[T], /) -> T: ...
    @overload
    def __getitem__(self, key: str, /) -> Any: ...
    def __getitem__(self, key: object, /) -> Any:
        name = key.name if isinstance(key, Handle) else getattr(key, "__name__", key)
        if name not in self.outputs:
            hint = suggest(str(name), self.outputs, "the outputs are")
            raise KeyError(f"the run has no output `{name}`: {hint}")
        return self.outputs[str(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.outputs)

    def __len__(self) -> int:
        return len(self.outputs)
