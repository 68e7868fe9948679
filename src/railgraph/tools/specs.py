"""A tool as the gate knows it, whatever it was made from."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from railgraph.core.contracts import Contract
from railgraph.core.hints import Hint
from railgraph.tools.declaring import Check, ToolEffect

Arguments: TypeAlias = dict[str, Any]

KEY = "idempotency_key"
"""The parameter that gets a name for the call, which is the same when the call is made again."""


@dataclass(frozen=True, slots=True)
class Invocation:
    """A call that the gate has admitted. `given` is the JSON that `arguments` was parsed from."""

    id: str
    given: Arguments
    arguments: Arguments
    key: str
    resources: Mapping[str, Any]
    timeout: float
    """The gate stops waiting after this many seconds."""


@dataclass(frozen=True, slots=True)
class Returned:
    """A result whose type is known only once the call is made, such as by its HTTP status."""

    value: Any
    output: Contract | None


@dataclass(frozen=True, slots=True)
class Resource:
    """A parameter that is marked `FromContext`."""

    name: str
    hint: Hint
    default: Any


@dataclass(frozen=True, slots=True, eq=False)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]
    """The JSON Schema that a model is shown."""
    parse: Callable[[Arguments], Arguments]
    """Raises `MismatchError` for arguments that do not fit."""
    invoke: Callable[[Invocation], Any]
    ainvoke: Callable[[Invocation], Awaitable[Any]] | None = None
    output: Contract | None = None
    resources: tuple[Resource, ...] = ()
    effect: ToolEffect | None = None
    """Without a label, a tool counts as a write."""
    budget: int | None = None
    policies: tuple[Check, ...] = ()
    approvals: tuple[Check, ...] = ()
    idempotent: bool = False
    timeout: float | None = None
    secrets: tuple[str, ...] = field(default=(), repr=False)
    drift: Callable[[], str | None] | None = None
    """Says what has changed since this spec was made, if anything has. It may block."""

    @property
    def writes(self) -> bool:
        return self.effect != "read"
