"""Reads, lists and deletes stored runs."""

from __future__ import annotations

import functools
import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from railgraph.core.answers import Pending
from railgraph.core.codec import readable
from railgraph.core.errors import node_of
from railgraph.runs import presence, texts
from railgraph.runs.database import Database
from railgraph.runs.records import OVER, PENDING, Entry, Record, RunStatus, Stored, usage_from
from railgraph.runs.tables import PARTS, journal, runs
from railgraph.tools.records import ToolCall

# Building a query takes longer than running it.
_RUN: sa.BindParameter[str] = sa.bindparam("run")
_TOKEN = sa.select(runs.c.token).where(runs.c.id == _RUN)
_LINES = sa.select(journal).where(journal.c.run_id == _RUN).order_by(journal.c.time)

_UNENDED = ("running", "interrupted")
_IDLE = {"interrupted", "queued", "cancelled"}
"""How such a run shows when it has no owner."""


@dataclass(frozen=True, slots=True)
class Given:
    """An answer that a run was given. `detail` is a rejection's reason, or an edit's value."""

    question: str
    path: tuple[str, ...]
    verdict: Literal["approved", "rejected", "edited"]
    detail: Any
    time: float

    @property
    def node(self) -> str:
        return node_of(self.path)


def read_run(db: Database, run_id: str) -> Stored | None:
    def work(connection: sa.Connection) -> Stored | None:
        # The row comes first: whatever is written after it has changed the revision.
        if (row := connection.execute(_one_row(db.is_sqlite), {"run": run_id}).first()) is None:
            return None
        return Stored(_record(row), _entries(connection, _LINES, run_id))

    return db.read(work)


def record_of(db: Database, run_id: str) -> Record | None:
    row = db.read(lambda c: c.execute(_one_row(db.is_sqlite), {"run": run_id}).first())
    return None if row is None else _record(row)


def records_of(db: Database, run_ids: Collection[str]) -> dict[str, Record]:
    query = _rows(db.is_sqlite).where(runs.c.id.in_(run_ids))
    return {row.id: _record(row) for row in db.read(lambda c: c.execute(query).all())}


def token_of(db: Database, run_id: str) -> str | None:
    token: str | None = db.read(lambda connection: connection.scalar(_TOKEN, {"run": run_id}))
    return token


def list_runs(
    db: Database,
    statuses: Collection[RunStatus] = (),
    *,
    idle_for: float | None = None,
    prefix: str = "",
    limit: int | None = None,
    where: Iterable[sa.ColumnElement[bool]] = (),
    after: tuple[float, str] | None = None,
) -> list[Record]:
    """The newest first. `idle_for` is the least number of seconds since a run was last changed.

    `after` is the time of creation and the id of the run with which the page before ended.
    """
    query = _rows(db.is_sqlite).where(*where).order_by(runs.c.created.desc(), runs.c.id)
    # A run whose owner has died is stored as running.
    stored = sorted(
        {*statuses, *(_UNENDED if _IDLE & {*statuses} else ())} - {"queued", "cancelled"}
    )
    if "running" in statuses and not _IDLE & {*statuses}:
        query = query.where((runs.c.status != "running") | (runs.c.owned_until > db.now))
    if prefix:  # not LIKE, which in SQLite ignores case
        query = query.where(sa.func.substr(runs.c.id, 1, len(prefix)) == prefix)
    if idle_for is not None:
        query = query.where(runs.c.updated <= db.now - idle_for)

    def work(connection: sa.Connection) -> list[Record]:
        found: list[Record] = []
        last, size = after, limit
        while True:
            page = query if last is None else query.where(*_older_than(*last))
            rows = connection.execute(_with_any(page.limit(size), stored, size)).all()
            found += [one for one in map(_record, rows) if not statuses or one.status in statuses]
            if limit is None or size is None or len(rows) < size or len(found) >= limit:
                return found[:limit]
            last, size = (rows[-1].created, rows[-1].id), 2 * size

    return db.read(work)


def _with_any(page: sa.Select[Any], statuses: list[str], size: int | None) -> sa.Select[Any]:
    """A page for each status, which the index has in order. With `IN`, all would be sorted."""
    if not statuses:
        return page
    each = (sa.select(page.where(runs.c.status == one).subquery()) for one in statuses)
    found = sa.union_all(*each).subquery()
    return sa.select(found).order_by(found.c.created.desc(), found.c.id).limit(size)


def _older_than(created: float, run_id: str) -> list[sa.ColumnElement[bool]]:
    """The first is implied by the second, but an index can serve it."""
    return [runs.c.created <= created, (runs.c.created < created) | (runs.c.id > run_id)]


def entries_of(db: Database, run_id: str, keys: Collection[str]) -> dict[str, Entry]:
    """Some lines of a journal, which may be long."""
    query = _LINES.where(journal.c.key.in_(keys))
    return db.read(lambda connection: _entries(connection, query, run_id))


def _entries(connection: sa.Connection, query: sa.Select[Any], run_id: str) -> dict[str, Entry]:
    lines = connection.execute(query, {"run": run_id}).all()
    data = texts.resolved(connection, run_id, (line.data for line in lines))
    return {
        one.key: Entry(one.key, data[one.data], one.kind, _path(one.path), one.time, one.step)
        for one in lines
    }


def count_questions(db: Database, records: Iterable[Record]) -> dict[str, int]:
    """How many are open, by run. A run that has none may be left out."""
    ids = [one.id for one in records if one.status not in OVER]

    def work(connection: sa.Connection) -> dict[str, int]:
        counts = {}
        for start in range(0, len(ids), 500):
            some = journal.c.run_id.in_(ids[start : start + 500])
            query = sa.select(journal).where(some, journal.c.key == PENDING)
            for line in connection.execute(query).all():
                text = texts.resolved(connection, line.run_id, [line.data])[line.data]
                counts[line.run_id] = len(readable(text))
        return counts

    return db.read(work)


def questions_of(stored: Stored) -> list[Pending]:
    """The open ones. Their values are plain JSON, so none of the pipeline's classes is needed."""
    asked = readable(stored.entries[PENDING].data) if PENDING in stored.entries else []
    found = (Pending(**one | {"path": tuple(one["path"])}) for one, _ in asked)
    return sorted(found, key=lambda one: one.path[:1])  # parallel nodes ask in any order


def calls_of(stored: Stored) -> list[ToolCall]:
    """In the order in which they ended."""
    calls = (readable(one.data) for one in stored.entries.values() if one.kind == "tool")
    return [ToolCall(**one | {"path": tuple(one["path"])}) for one in calls]


def answers_of(stored: Stored) -> list[Given]:
    return [_given(one) for one in stored.entries.values() if one.kind == "answer"]


def disown(db: Database) -> None:
    """Give up this process's runs, just before it ends without waiting for their nodes."""
    ours = (runs.c.status == "running") & (runs.c.owner == presence.this_process())
    change = {"status": "interrupted", "owner": None, "revision": runs.c.revision + 1}
    query = sa.update(runs).where(ours).values(change)
    db.write(lambda connection: connection.execute(query), is_patient=False)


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


def _given(entry: Entry) -> Given:
    shown, question = readable(entry.data), entry.key.removeprefix("answer ")
    # LangGraph's `interrupt()` may also be answered with a bare value.
    is_record = isinstance(shown, dict) and shown != json.loads(entry.data)
    if is_record and not shown:
        return Given(question, entry.path, "approved", None, entry.time)
    if is_record and [*shown] == ["reason"]:
        return Given(question, entry.path, "rejected", shown["reason"], entry.time)
    value = shown["value"] if is_record and [*shown] == ["value"] else shown
    return Given(question, entry.path, "edited", value, entry.time)


def _path(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))


def _rows(is_sqlite: bool) -> sa.Select[Any]:
    return sa.select(runs, (runs.c.owned_until > Database.clock(is_sqlite)).label("is_leased"))


@functools.cache
def _one_row(is_sqlite: bool) -> sa.Select[Any]:
    return _rows(is_sqlite).where(runs.c.id == _RUN)


def _record(row: Any) -> Record:
    is_owned = row.owner and row.is_leased and not presence.is_gone(row.owner, row.token)
    status = row.status
    if status in _UNENDED and not is_owned:
        status = "queued" if row.dispatch == "unsent" else row.dispatch or "interrupted"
    return Record(
        row.id,
        row.pipeline,
        row.fingerprint,
        status,
        row.reason,
        usage_from(row.usage),
        row.token_budget,
        row.created,
        row.updated,
        row.revision,
        presence.describe(row.owner) if is_owned else None,
        row.origin,
        row.dispatch,
    )
