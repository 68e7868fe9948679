"""The questions that wait for a person: those of one run, and the inbox of them all."""

from __future__ import annotations

from collections.abc import Iterable

import sqlalchemy as sa

from railgraph.core.answers import Pending
from railgraph.core.errors import show_path
from railgraph.inspector.desk import Desk, Hindrance
from railgraph.inspector.showing import Json, Values, clipped, summary_of
from railgraph.ir.machines import shown
from railgraph.runs import catalog
from railgraph.runs.database import Database
from railgraph.runs.records import OVER, PENDING, Record, RunStatus, Stored
from railgraph.runs.tables import journal, runs

RUNS, _OF_A_RUN, _MOST_CHANGES = 25, 20, 20
_COUNTED = 100
_GOING: tuple[RunStatus, ...] = (
    "paused",
    "failed",
    "stopped",
    "interrupted",
    "running",
    "queued",
    "cancelled",
)
_ASKS = sa.exists().where(
    journal.c.run_id == runs.c.id, journal.c.key == PENDING, journal.c.data != "[]"
)


def open_questions(db: Database, record: Record) -> list[Pending]:
    """A `handler` waits for a control server's client, and not for a person."""
    entries = {} if record.status in OVER else catalog.entries_of(db, record.id, [PENDING])
    return [one for one in catalog.questions_of(Stored(record, entries)) if one.kind != "handler"]


def asked_by(desk: Desk, record: Record, asked: list[Pending], values: Values) -> Json:
    """With what keeps the inspector from acting on the run, if anything does."""
    hindrance = None
    if isinstance(found := desk.graph_for(record), Hindrance):
        changes = [clipped(one, 400) for one in found.changes[:_MOST_CHANGES]]
        rest = len(found.changes) - _MOST_CHANGES
        hindrance = {"reason": found.reason, "changes": changes + [f"and {rest} more"] * (rest > 0)}
    questions = [_question(one, values) for one in asked[:_OF_A_RUN]]
    return {"questions": questions, "asked": len(asked), "hindrance": hindrance}


class Inbox:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._counts: dict[tuple[str, float, int], int] = {}

    def count(self) -> Json:
        found = self._asking(_COUNTED, None)
        return {"waiting": sum(count for _, count in found), "has_more": len(found) == _COUNTED}

    def page(self, after: tuple[float, str] | None, also: list[str], values: Values) -> Json:
        desk, found = self._desk, [record for record, _ in self._asking(RUNS + 1, after)]
        own = {one.id for one in found[:RUNS]}
        rest = [name for name in also[:RUNS] if name not in own and desk.is_set_up()]

        def asking(records: Iterable[Record]) -> list[Json]:
            opened = ((one, open_questions(desk.db, one)) for one in records)
            return [
                summary_of(r) | asked_by(desk, r, asked, values) for r, asked in opened if asked
            ]

        return {
            "runs": asking(found[:RUNS]),
            "also": asking(filter(None, (catalog.record_of(desk.db, name) for name in rest))),
            "has_more": len(found) > RUNS,
        }

    def _asking(self, most: int, after: tuple[float, str] | None) -> list[tuple[Record, int]]:
        """The newest runs that ask a person something, each with its number of questions."""
        db, found, counts = self._desk.db, list[tuple[Record, int]](), {}
        while self._desk.is_set_up() and len(found) < most:
            page = catalog.list_runs(db, _GOING, limit=most, where=[_ASKS], after=after)
            for one in page:
                known = self._counts.get(key := (one.id, one.created, one.revision))
                counts[key] = len(open_questions(db, one)) if known is None else known
                found += [(one, counts[key])] * bool(counts[key])
            if len(page) < most:
                break
            after = page[-1].created, page[-1].id
        self._counts = counts if len(self._counts) > 10 * _COUNTED else self._counts | counts
        return found[:most]


def _question(asked: Pending, values: Values) -> Json:
    """`about` is what a person reads, and `value` what an edit begins with."""
    payload, subject = asked.payload, ""
    about = {"Question": payload}
    match asked.kind:
        case "review":
            says_more = payload is not True and payload != asked.value
            about = (about if says_more else {}) | {"Output": asked.value}
        case "approval":
            subject, about = payload["tool"], {"Arguments": payload["arguments"]}
        case "in_doubt":
            subject = payload["tool"]
            about = {
                "What is known": payload["question"].partition(". ")[0] + ".",
                "Arguments": payload["arguments"],
                "Idempotency key": payload["idempotency_key"],
            }
        case "transition":
            subject, about = shown(payload["to"]), {"State after the step": payload["state"]}
            about |= {"Writes": payload["writes"]} if payload["writes"] else {}
    is_blank = asked.kind in ("in_doubt", "interrupt")
    return {
        "id": asked.id,
        "kind": asked.kind,
        "place": show_path(asked.path) or asked.node,
        "subject": subject,
        "about": values.named(about),
        "value": values.one("" if is_blank else asked.value),
    }
