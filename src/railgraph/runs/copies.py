"""Copies spans from one stored run to a new one."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from railgraph.runs import tables, texts
from railgraph.runs.database import Database
from railgraph.runs.history import text_named
from railgraph.runs.leases import Lease
from railgraph.runs.records import Entry, Record
from railgraph.runs.texts import Row


@dataclass(frozen=True, slots=True)
class Copy:
    """A row of the spans. `found` has the texts that its content names."""

    start: float
    step: str
    head: dict[str, Any]
    content: dict[str, Any]
    found: Mapping[str, str]

    def text(self, name: str) -> str | None:
        return self.found[self.content[name]] if name in self.content else None

    def inputs(self) -> dict[str, str]:
        return {name: self.found[held] for name, held in self.content.get("inputs", {}).items()}

    def reused(self) -> Copy:
        return replace(self, head=self.head | {"facts": self.head["facts"] | {"reused": True}})

    def edited(self) -> Copy:
        """It ended well, with the output that the journal has."""
        stale = ("ending", "verdict", "changes_arguments")
        facts = {k: v for k, v in self.reused().head["facts"].items() if k not in stale}
        ending = {"end": self.head.get("end", self.start), "status": "ok", "error": ""}
        head = self.head | ending | {"facts": facts | {"edited": True}}
        content = {name: held for name, held in self.content.items() if name != "output"}
        return replace(self, head=head, content=content)


def read(db: Database, run_id: str, steps: Iterable[str]) -> list[Copy]:
    """The spans of these steps, oldest first."""
    wanted, spans = set(steps), tables.spans

    def work(connection: sa.Connection) -> list[Copy]:
        query = sa.select(spans).where(spans.c.run_id == run_id).order_by(spans.c.start)
        rows = [(r, json.loads(r.content)) for r in connection.execute(query) if r.step in wanted]
        found = texts.resolved(connection, run_id, (t for _, held in rows for t in _named(held)))
        return [Copy(r.start, r.step, json.loads(r.head), held, found) for r, held in rows]

    return db.read(work)


def store(db: Database, record: Record, entries: Sequence[Entry], spans: Sequence[Copy]) -> bool:
    """In one transaction. False if there is a run with that id."""
    rows: list[Row] = []
    for one in spans:
        for held in _named(one.content):
            texts.stored(one.found[held], rows)
        written = {"head": json.dumps(one.head), "content": json.dumps(one.content)}
        rows.append((tables.spans, {"start": one.start, "step": one.step, **written}))
    lease = Lease(db, record.id)
    if is_new := lease.claim(None, record, entries, rows):
        lease.release(record, ())
    return is_new


def was_changed(db: Database, run_id: str) -> bool:
    """Whether `update_state`, or a replay from an earlier checkpoint, has been used on it."""
    own = tables.checkpoints.c
    marks = (own.about.contains(f'"source": "{source}"') for source in ("update", "fork"))
    query = sa.select(own.id).where(own.run_id == run_id, sa.or_(*marks)).limit(1)
    return db.read(lambda connection: connection.scalar(query)) is not None


def _named(content: Mapping[str, Any]) -> list[str]:
    messages = (text_named(m) for m in content.get("messages", ()) if not isinstance(m, list))
    single = (held for held in content.values() if isinstance(held, str))
    return [*single, *messages, *content.get("inputs", {}).values()]
