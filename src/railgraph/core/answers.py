"""What a paused run asks a person, and the three answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

QuestionKind = Literal["review", "approval", "in_doubt", "interrupt", "transition", "handler"]


@dataclass(frozen=True, slots=True)
class Approve:
    """Go on. For a write that is in doubt: it did happen."""


@dataclass(frozen=True, slots=True)
class Reject:
    """End the run. For a tool call: do not make it, and tell the model the reason."""

    reason: str = ""


@dataclass(frozen=True, slots=True)
class Edit:
    """Go on with this value in place of the output, or of a tool call's arguments."""

    value: Any


Answer: TypeAlias = Approve | Reject | Edit


@dataclass(frozen=True, slots=True)
class Pending:
    """A question that a paused run waits to have answered."""

    id: str
    node: str
    payload: Any
    kind: QuestionKind = "interrupt"
    value: Any = None
    """What `Approve` accepts and `Edit` replaces."""
    path: tuple[str, ...] = ()

    def __hash__(self) -> int:
        return hash(self.id)


@dataclass(frozen=True, slots=True)
class Question:
    """A `Pending` before it has its place in a run. `editor` names what checks an `Edit`."""

    slot: str
    kind: QuestionKind
    payload: Any
    value: Any
    editor: str
