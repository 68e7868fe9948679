"""Counts the workers that a run has cost, so that one which kills them all comes to an end."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace

from railgraph.runs.database import Database
from railgraph.runs.leases import Lease
from railgraph.runs.records import FAILURE, TRIES, Entry, Record, Stored

_MOST = 5
_SUSPECT = 2


@dataclass(frozen=True, slots=True)
class Tries:
    lost: int
    """How many workers in a row took the run, and then neither stored a result nor gave it back."""
    progress: int

    @classmethod
    def of(cls, stored: Stored) -> Tries:
        progress = sum(one.kind != "note" for one in stored.entries.values())
        noted = json.loads(stored.entries[TRIES].data) if TRIES in stored.entries else None
        return cls(noted[0] if noted and noted[1] == progress else 0, progress)

    @property
    def is_suspect(self) -> bool:
        return self.lost >= _SUSPECT

    @property
    def verdict(self) -> str | None:
        if self.lost < _MOST:
            return None
        return (
            f"{self.lost} workers in a row died, or lost the database, at the same point of it; "
            "it may be what kills them"
        )

    def note(self) -> Entry:
        """Stored as the run is claimed, so a try counts as lost until it proves otherwise."""
        return Entry(TRIES, json.dumps([self.lost + 1, self.progress]))


def give_up(db: Database, record: Record, reason: str) -> None:
    """Fail a run that is queued, unless it has changed since it was read."""
    lease = Lease(db, record.id)
    if lease.claim(record, replace(record, status="running", dispatch="queued"), ()):
        lease.release(replace(record, status="failed", reason=reason), [Entry(FAILURE, "{}")])
