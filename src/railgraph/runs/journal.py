"""What has happened within the steps of a run, by key."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from railgraph.runs.records import Entry


@dataclass(slots=True)
class Journal:
    """Without `write`, entries wait in `unwritten` until the run pauses, fails or ends."""

    write: Callable[[Sequence[Entry]], None] | None
    entries: dict[str, Entry] = field(default_factory=dict)
    unwritten: list[Entry] = field(default_factory=list)
