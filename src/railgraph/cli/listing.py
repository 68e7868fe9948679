"""`runs`: the stored runs, newest first."""

from __future__ import annotations

import datetime
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from railgraph.cli.layout import span, table
from railgraph.cli.locating import locate, shown
from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal
from railgraph.core.errors import InputError
from railgraph.core.names import listed, near_misses
from railgraph.core.usage import usage_record
from railgraph.runs import catalog
from railgraph.runs.database import Database
from railgraph.runs.records import Record, RunStatus

_SCREENFUL = 50


@dataclass(frozen=True, slots=True)
class Shelf:
    """The database that `runs` reads. One that is not there is empty, and is not made."""

    db: Database
    is_set_up: bool

    @classmethod
    def at(cls, given: str | None) -> Self:
        db = Database(locate(given, Path.cwd()).text)
        return cls(db, db.is_set_up())

    @property
    def name(self) -> str:
        is_absent = self.db.file is not None and not self.db.file.exists()
        return shown(self.db) + (", which does not exist" if is_absent else "")

    def runs(
        self, statuses: Sequence[RunStatus] = (), age: float | None = None, limit: int | None = None
    ) -> list[Record]:
        if not self.is_set_up:
            return []
        return catalog.list_runs(self.db, statuses, idle_for=age, limit=limit)

    def lacks(self, run_id: str) -> InputError:
        ids = [one.id for one in self.runs(limit=1000)]
        close = [one for one in ids if one.startswith(run_id)] or [*near_misses(run_id, ids)]
        hint = f"Did you mean {listed(close, 3)}?" if close else "--db names another database."
        return InputError(f"there is no run `{run_id}` in {self.name}. {hint}")


def list_runs(
    terminal: Terminal,
    shelf: Shelf,
    statuses: Sequence[RunStatus],
    age: float | None,
    limit: int | None,
    *,
    as_json: bool,
) -> Status:
    is_cut = limit is None and not as_json
    found = shelf.runs(statuses, age, _SCREENFUL + 1 if is_cut else limit)
    records = found[:_SCREENFUL] if is_cut else found
    counts = catalog.count_questions(shelf.db, records) if records else {}
    if as_json:
        terminal.record([summary(one) | {"questions": counts.get(one.id, 0)} for one in records])
    elif not records:
        terminal.say(_emptiness(shelf, statuses, age))
    else:
        head = ("ID", "PIPELINE", "STATUS", "AGE", "TOKENS", "QUESTIONS")
        terminal.say(table([head, *(_line(one, counts.get(one.id, 0)) for one in records)]))
    if len(found) > len(records):
        terminal.note(f"These are the newest {_SCREENFUL}; --limit N lists more.")
    return Status.COMPLETED


def summary(record: Record) -> dict[str, Any]:
    return {
        "run_id": record.id,
        "pipeline": record.pipeline,
        "status": record.status,
        "reason": record.reason,
        "created": timestamp(record.created),
        "updated": timestamp(record.updated),
        "owner": record.owner,
        "usage": usage_record(record.usage),
    }


def timestamp(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat(timespec="seconds")


def _line(record: Record, questions: int) -> tuple[str, ...]:
    age, tokens = span(time.time() - record.created), f"{record.usage.total_tokens:,}"
    return record.id, record.pipeline, record.status, age, tokens, str(questions or "-")


def _emptiness(shelf: Shelf, statuses: Sequence[RunStatus], age: float | None) -> str:
    if not shelf.runs(limit=1):
        return (
            f"There are no runs in {shelf.name}.\n"
            "`railgraph run TARGET` stores one. If yours are stored elsewhere, give --db."
        )
    which = f"{' or '.join(statuses)} runs".lstrip()
    idle = "" if age is None else f" unchanged for {span(age)}"
    return f"There are no {which}{idle} in {shelf.name}, but there are others."
