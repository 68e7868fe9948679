"""A tool as the gate knows it, whatever it was made from."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from railgraph.core.contracts import Contract, MismatchError, brief
from railgraph.core.hints import Hint
from railgraph.tools.declaring import Check, ToolEffect
from railgraph.tools.injecting import Injection

Arguments: TypeAlias = dict[str, Any]
Found: TypeAlias = dict[str, str]
"""What is stored of a tool that a search found, from which its catalogue can make it again."""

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
    injected: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Returned:
    """A result whose type is known only once the call is made, such as by its HTTP status."""

    value: Any
    output: Contract | None
    found: Sequence[Found] = ()
    """The tools that a search puts on offer."""
    writes: Sequence[tuple[str, Any]] = ()
    """What the call does to the state of the agent that made it."""


@dataclass(frozen=True, slots=True)
class Terms:
    """What a node says of a search for tools, and of every tool that it finds."""

    name: str
    taken: frozenset[str]
    """The names of the node's own tools."""
    only_reads: bool
    policies: tuple[Check, ...] = ()
    approvals: tuple[Check, ...] = ()
    timeout: float | None = None


class Catalogue(Protocol):
    """Tools that a model has to search for before it can call them."""

    @property
    def may_pause(self) -> bool: ...

    def tool(self, found: Found) -> ToolSpec: ...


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
    approver: Check | None = None
    """Answers in place of a person, so that the run need not pause. Only `True` approves."""
    catalogue: Catalogue | None = None
    """What the tool searches, if it is a search for tools."""
    found_by: tuple[str, Found] | None = None
    """The name of the search that found it, and what that stored."""
    delegate: Callable[[Arguments, int, int], Awaitable[Returned]] | None = None
    """Runs an agent or a pipeline within the run, given the turn and the call's place in it.

    A `ToolError` is what the model is told. Any other error stops the turn.
    """
    is_shown: bool = True
    """Whether its calls are among the run's events."""
    injected: Mapping[str, Injection] = field(default_factory=dict)
    """The parameters that an agent fills, through `Invocation.injected`."""
    read_command: Callable[[Any], Returned] | None = None
    """Says what a LangGraph `Command` from the tool means, where there is a state to write."""

    @property
    def writes(self) -> bool:
        return self.effect != "read"

    def parsed(self, given: object) -> Arguments:
        if not isinstance(given, dict):
            raise MismatchError(f"they must be one whole JSON object, not {brief(given)}")
        try:
            json.dumps(given, allow_nan=False)
        except ValueError:
            raise MismatchError("JSON has no NaN or infinity") from None
        return self.parse(given)
