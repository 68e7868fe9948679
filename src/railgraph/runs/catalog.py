"""Reads, lists and deletes stored runs."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa

from railgraph.runs import presence, texts
from railgraph.runs.database import Database
from railgraph.runs.records import Entry, Record, RunStatus, Stored, usage_from
from railgraph.runs.tables import PARTS, journal, runs


def read_run(db: Database, run_id: str) -> Stored | None:
    def work(connection: sa.Connection) -> Stored | None:
        # The row comes first: whatever is written after it has changed the revision.
        if (row := connection.execute(_rows(db).where(runs.c.id == run_id)).first()) is None:
            return None
        query = sa.select(journal).where(journal.c.run_id == run_id).order_by(journal.c.time)
        lines = connection.execute(query).all()
        data = texts.resolved(connection, run_id, (line.data for line in lines))
        entries = (
            Entry(one.key, data[one.data], one.kind, tuple(json.loads(one.path)), one.time)
            for one in lines
        )
        return Stored(_record(row), {entry.key: entry for entry in entries})

    return db.read(work)


def record_of(db: Database, run_id: str) -> Record | None:
    row = db.read(lambda c: c.execute(_rows(db).where(runs.c.id == run_id)).first())
    return None if row is None else _record(row)


def token_of(db: Database, run_id: str) -> str | None:
    query = sa.select(runs.c.token).where(runs.c.id == run_id)
    token: str | None = db.read(lambda connection: connection.scalar(query))
    return token


def list_runs(
    db: Database,
    statuses: Collection[RunStatus] = (),
    *,
    idle_for: float | None = None,
    limit: int | None = None,
) -> list[Record]:
    """The newest first. `idle_for` is the least number of seconds since a run was last changed."""
    query = _rows(db).order_by(runs.c.created.desc(), runs.c.id)
    if statuses:  # a run whose owner has died is stored as running
        also = ["running"] if "interrupted" in statuses else []
        query = query.where(runs.c.status.in_([*statuses, *also]))
    if idle_for is not None:
        query = query.where(runs.c.updated <= db.now - idle_for)
    if not {"running", "interrupted"} & {*statuses}:
        query = query.limit(limit)
    found = map(_record, db.read(lambda connection: connection.execute(query).all()))
    return [one for one in found if not statuses or one.status in statuses][:limit]


def delete_runs(db: Database, records: Iterable[Record]) -> int:
    """How many were deleted. One that has an owner, or has changed since it was read, stays."""
    idle = [one for one in records if one.owner is None]

    def work(connection: sa.Connection, some: list[Record]) -> int:
        gone = []
        for one in some:
            query = sa.delete(runs).where(runs.c.id == one.id, runs.c.revision == one.revision)
            gone += [one.id] * connection.execute(query).rowcount
        for table in PARTS:
            connection.execute(sa.delete(table).where(table.c.run_id.in_(gone)))
        return len(gone)

    batches = (idle[start : start + 200] for start in range(0, len(idle), 200))
    return sum(db.write(lambda c, some=some: work(c, some)) for some in batches)  # type: ignore[misc]


def _rows(db: Database) -> sa.Select[Any]:
    return sa.select(runs, (runs.c.owned_until > db.now).label("is_leased"))


def _record(row: Any) -> Record:
    is_owned = row.owner and row.is_leased and not presence.is_gone(row.owner, row.token)
    return Record(
        row.id,
        row.pipeline,
        row.fingerprint,
        "interrupted" if row.status == "running" and not is_owned else row.status,
        row.reason,
        usage_from(row.usage),
        row.token_budget,
        row.created,
        row.updated,
        row.revision,
        presence.describe(row.owner) if is_owned else None,
    )
