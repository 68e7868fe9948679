"""What every kind of source gives a router: operations that the gate can call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from railgraph.tools.schemas import Schema
from railgraph.tools.specs import Arguments, ToolSpec

CALL = "call"
"""The endpoint of a tool that has only one."""


@dataclass(frozen=True, slots=True, eq=False)
class Operation:
    """One endpoint of a tool. `spec.name` is the endpoint's name, which may be any text."""

    spec: ToolSpec
    binding: str
    """Says where a call goes. It is the same in each process, and holds no credential."""
    output: Callable[[], Schema | None] = lambda: None
    """The schema of a successful result, if it is known."""
    aliases: tuple[str, ...] = ()
    """Other exact names for it, such as `GET /pets/{id}` and its summary."""
    tags: tuple[str, ...] = ()
    canonical: Callable[[Arguments], Arguments] = dict
    """Rewrites arguments that were given in another accepted form. It never raises."""


@dataclass(frozen=True, slots=True)
class Listing:
    """The operations of one tool. `unsupported` says why each of the others cannot be called."""

    operations: Sequence[Operation]
    unsupported: Mapping[str, str] = field(default_factory=dict)
    close: Callable[[], None] = lambda: None
    """Lets go of its connections and processes."""
