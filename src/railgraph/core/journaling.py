"""What a model call and a tool gate need of a run's journal."""

from __future__ import annotations

from typing import Any, Literal, Protocol

EntryKind = Literal["output", "reply", "tool", "answer", "audit", "note"]

ABSENT: Any = object()


class Journaled(Protocol):
    """One place in a run. A slot names one thing that happens there, the same after a resume."""

    def recall(self, slot: str) -> Any:
        """What was kept in the slot, or `ABSENT`."""

    async def keep(self, slot: str, value: object, kind: EntryKind = "note") -> None:
        """With a database, this returns once the value is on disk."""
