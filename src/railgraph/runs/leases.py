"""A process's ownership of a run, which every write checks in its own transaction."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from railgraph.core.errors import ConflictError, StorageError
from railgraph.core.usage import Usage
from railgraph.runs import presence, tables, texts
from railgraph.runs.database import Database
from railgraph.runs.fencing import Fence
from railgraph.runs.records import Entry, Record, usage_text
from railgraph.runs.spans import SHOWN_AFTER, SpanLog
from railgraph.runs.tables import runs
from railgraph.runs.texts import Row

_SHOWN_TOGETHER = 50

_held: dict[Database, set[Lease]] = {}
_holding = threading.Lock()


class Lease:
    """`usage` is read with each write, so that what was spent is stored with what it bought."""

    def __init__(self, db: Database, run_id: str, usage: Callable[[], Usage] | None = None) -> None:
        self.db, self.run_id, self.token = db, run_id, uuid.uuid4().hex
        self.presence = presence.Presence(self.token)
        self.is_new = False
        """Whether it began the run, so that nothing is stored but what it has written."""
        self.spans = SpanLog()
        self._fence = Fence(db, run_id, self.token)
        self._usage = usage
        self._deferred: list[Row] = []
        self._rescued: list[Row] = []
        self._is_released = False
        self._queue: list[tuple[Sequence[Row], Future[None]]] = []
        self._committing = threading.Lock()
        self._has_failed = False
        self._hashes: set[str] = set()

    def claim(
        self,
        before: Record | None,
        record: Record,
        entries: Iterable[Entry],
        more: Sequence[Row] = (),
    ) -> bool:
        """Take the run and write these, unless it has changed since `before` was read.

        A run that is only being left for the workers gets no owner, and needs no release.
        """
        db, rows = self.db, [*rows_for(entries), *more]
        owner = None if record.dispatch == "unsent" else presence.this_process()
        taken = _columns(record) | {"token": self.token, "owner": owner}
        taken |= {"run": self.run_id, "origin": record.origin, "dispatch": record.dispatch}
        if before is not None:
            taken |= {"was_revision": before.revision, "was_created": before.created}

        def work(connection: sa.Connection) -> bool:
            connection.execute(_claim(db.is_sqlite, is_new=before is None), taken)
            return self._fence.write(connection, rows, {})

        self.presence.begin()
        is_ours = False
        try:
            is_ours = db.write(work)
        finally:
            if not (is_ours and owner):
                self.presence.end()
        if is_ours and owner:
            self.is_new = before is None
            _hold(self)
        return is_ours

    def write(self, rows: Sequence[Row]) -> None:
        """Threads that write at the same time share one commit."""
        done: Future[None] = Future()
        self._queue.append((rows, done))
        with self._committing:
            if not done.done():
                batch = [self._queue.pop(0) for _ in range(len(self._queue))]
                try:
                    self._commit([row for some, _ in batch for row in some], {})
                except BaseException as error:
                    for _, waiting in batch:
                        waiting.set_exception(error)
                else:
                    for _, waiting in batch:
                        waiting.set_result(None)
        done.result()

    def defer(self, rows: Sequence[Row]) -> None:
        """Write these with the next commit, which is the release at the latest."""
        with self._committing:
            if self._is_released:
                self._commit(rows, {})
            else:
                self._deferred += rows

    def rescue(self, rows: Sequence[Row]) -> None:
        """Try these, whose write failed, once more as the run is released.

        They get a commit of their own, since it may be they that do not fit.
        """
        with self._committing:
            self._rescued += rows
            if self._is_released:
                self._try_rescued()

    def flush(self) -> None:
        with self._committing:
            if self._deferred:
                self._commit([], {})

    def release(self, record: Record, entries: Iterable[Entry]) -> None:
        """The token stays, so a call that ends late is still recorded, until the next claim."""
        try:
            with self._committing:
                self._is_released, self.spans.late = True, self._show_late
                self._try_rescued()
                self._commit(rows_for(entries), _columns(record) | {"owner": None})
        finally:
            with _holding:
                _held.get(self.db, set()).discard(self)
            self.presence.end()

    def _try_rescued(self) -> None:
        rows, self._rescued = self._rescued, []
        if rows:
            with contextlib.suppress(StorageError, ConflictError):
                self._commit(rows, {})

    def _show_late(self) -> None:
        with contextlib.suppress(StorageError, ConflictError), self._committing:
            self._commit([], {})

    def _commit(self, rows: Sequence[Row], columns: dict[str, Any]) -> None:
        rows, columns = self._with_waiting(rows, columns)
        try:
            work = functools.partial(self._fence.write, rows=rows, columns=columns)
            is_ours = self.db.write(work, is_patient=not self._has_failed)
        except StorageError:
            self._has_failed = True
            raise
        if not is_ours:
            raise ConflictError(
                f"run `{self.run_id}` was taken over or deleted by another process, so this one "
                "has stopped, and has stored nothing more"
            )
        self._note_written(rows)

    def _with_waiting(
        self, rows: Sequence[Row], columns: dict[str, Any]
    ) -> tuple[list[Row], dict[str, Any]]:
        if self._usage is not None:
            columns = columns | {"usage": usage_text(self._usage())}
        self._deferred += self.spans.rows()
        every = (*self._deferred, *rows)
        return [(t, row) for t, row in every if row.get("hash") not in self._hashes], columns

    def _note_written(self, rows: Sequence[Row]) -> None:
        self._deferred.clear()
        self._hashes.update(row["hash"] for table, row in rows if table is tables.texts)


def rows_for(entries: Iterable[Entry]) -> list[Row]:
    rows: list[Row] = []
    for one in entries:
        line = {"key": one.key, "kind": one.kind, "path": json.dumps(one.path), "time": one.time}
        rows.append(
            (tables.journal, line | {"data": texts.stored(one.data, rows), "step": one.step})
        )
    return rows


def _columns(record: Record) -> dict[str, Any]:
    texts = {
        name: getattr(record, name) for name in ("pipeline", "fingerprint", "status", "reason")
    }
    # PostgreSQL's text has no NUL, and UTF-8 no lone surrogate.
    return {
        name: text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()
        for name, text in texts.items()
    } | {"usage": usage_text(record.usage), "token_budget": record.token_budget}


@functools.cache
def _claim(is_sqlite: bool, *, is_new: bool) -> Any:
    """The lease has its length from the fenced write that follows in the same transaction."""
    now, run = Database.clock(is_sqlite), sa.bindparam("run", type_=sa.Text)
    if is_new:
        fresh = {"id": run, "revision": 0, "created": now, "updated": now, "owned_until": now}
        return insert_into(is_sqlite, runs).values(fresh).on_conflict_do_nothing()
    is_same = (runs.c[name] == sa.bindparam(f"was_{name}") for name in ("revision", "created"))
    return sa.update(runs).where(runs.c.id == run, *is_same).values(revision=runs.c.revision + 1)


def insert_into(is_sqlite: bool, table: sa.Table) -> Any:
    return sqlite.insert(table) if is_sqlite else postgresql.insert(table)


def _hold(lease: Lease) -> None:
    with _holding:
        if lease.db not in _held:
            threading.Thread(target=_renew, args=(lease.db,), name="railgraph", daemon=True).start()
        _held.setdefault(lease.db, set()).add(lease)


def _renew(db: Database) -> None:
    """One thread keeps all of this process's leases, for as long as it has any."""
    renewed = time.monotonic()
    while True:
        time.sleep(min(SHOWN_AFTER, db.lease / 10))
        with _holding:
            if not _held[db]:
                del _held[db]
                return
            leases = [one for one in _held[db] if not one.presence.is_leaving]
        leases.sort(key=lambda one: (one.run_id, one.token))  # so that two writers cannot deadlock
        with contextlib.suppress(StorageError):  # the run's own next write reports it
            if leases and time.monotonic() - renewed >= db.lease / 5:
                renewed = time.monotonic()
                _write_each(db, [(one, [], {}) for one in leases])
            due = [one for one in leases if one.spans.is_overdue]
            for start in range(0, len(due), _SHOWN_TOGETHER):
                if time.monotonic() - renewed < db.lease / 4:
                    _show(db, due[start : start + _SHOWN_TOGETHER])


def _show(db: Database, leases: Sequence[Lease]) -> None:
    """Store the spans of slow steps, so that they can be seen while they run."""
    with contextlib.ExitStack() as held:
        writes = []
        for lease in leases:
            if lease._committing.acquire(blocking=False):  # otherwise it is storing them itself
                held.callback(lease._committing.release)
                writes.append((lease, *lease._with_waiting([], {})))
        for (lease, rows, _), is_ours in zip(writes, _write_each(db, writes), strict=True):
            if is_ours:
                lease._note_written(rows)


def _write_each(
    db: Database, writes: Sequence[tuple[Lease, list[Row], dict[str, Any]]]
) -> list[bool]:
    def work(connection: sa.Connection) -> list[bool]:
        return [lease._fence.write(connection, rows, columns) for lease, rows, columns in writes]

    return db.write(work, is_patient=False) if writes else []


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_held.clear)
