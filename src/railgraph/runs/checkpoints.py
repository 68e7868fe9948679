"""LangGraph's checkpoints in the run database. Each row holds what changed since its parent."""

from __future__ import annotations

import builtins
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import sqlalchemy as sa
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)

from railgraph.core.errors import ConflictError, InputError
from railgraph.runs import catalog, tables, texts
from railgraph.runs.database import Database
from railgraph.runs.leases import Lease
from railgraph.runs.savers import ThreadedSaver, text_of, wrapped
from railgraph.runs.texts import Row

Tables: TypeAlias = dict[str, dict[str, Any]]
"""The parts of a checkpoint that grow with its graph."""

_PARTS = ("channel_values", "channel_versions", "versions_seen")


class DatabaseSaver(ThreadedSaver):
    """Takes values that a `TypedSaver` has wrapped. With a lease, it serves that run alone."""

    def __init__(self, db: Database, lease: Lease | None = None) -> None:
        super().__init__()
        self.db, self._lease = db, lease
        self._last: dict[str, tuple[str, Tables]] = {}

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return next(self.list(config, limit=1), None)

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        if config is None:
            raise InputError("name a thread_id; `railgraph runs` lists the runs")
        wanted = config["configurable"].get("checkpoint_id")
        last = before["configurable"].get("checkpoint_id") if before else None
        rows = self._rows(config)
        found = [
            name
            for name in sorted(rows, reverse=True)
            if (not wanted or name == wanted) and (not last or name < last)
            if not filter or filter.items() <= json.loads(rows[name].about)["metadata"].items()
        ]
        for name in found[:limit]:
            yield self._tuple(config, rows, name)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        namespace, parent = _namespace(config), config["configurable"].get("checkpoint_id")
        name, old = self._last.get(namespace, (None, {}))
        if name != parent:
            known = self._rows(config) if parent else {}
            parent = parent if parent in known else None
            old = _folded(known, parent)
        whole: Any = checkpoint
        rows: list[Row] = []
        values = {}
        for key, value in whole["channel_values"].items():
            kept = old.get("channel_values", {}).get(key)
            is_same = whole["channel_versions"].get(key) == old.get("channel_versions", {}).get(key)
            values[key] = kept if kept and is_same else texts.stored(text_of(value), rows)
        new = {part: whole[part] for part in _PARTS} | {"channel_values": values}
        changes = {part: _changes(old.get(part, {}), new[part]) for part in _PARTS}
        head = {key: held for key, held in whole.items() if key not in _PARTS}
        about = json.dumps({"head": head, "metadata": metadata}, default=str)
        row = {"namespace": namespace, "id": whole["id"], "parent": parent, "about": about}
        self._write(config, [*rows, (tables.checkpoints, row | {"changes": json.dumps(changes)})])
        if self._lease is not None:
            self._last[namespace] = whole["id"], new
        return _config(config, whole["id"])

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        rows: list[Row] = []
        shared = {"namespace": _namespace(config), "task": task_id, "task_path": task_path}
        shared["checkpoint"] = config["configurable"]["checkpoint_id"]
        for number, (channel, value) in enumerate(writes):
            own = {"number": WRITES_IDX_MAP.get(channel, number), "channel": channel}
            rows.append(
                (tables.writes, shared | own | {"data": texts.stored(text_of(value), rows)})
            )
        self._write(config, rows)

    def delete_thread(self, thread_id: str) -> None:
        if (found := catalog.record_of(self.db, thread_id)) and not catalog.delete_runs(
            self.db, [found]
        ):
            raise ConflictError(f"run `{thread_id}` is under way, so it was not deleted")

    def _run_id(self, config: RunnableConfig) -> str:
        return self._lease.run_id if self._lease else str(config["configurable"]["thread_id"])

    def _write(self, config: RunnableConfig, rows: Sequence[Row]) -> None:
        if self._lease is not None:
            return self._lease.write(rows)
        # This is `update_state`, which owns the run for its one write.
        lease = Lease(self.db, run_id := self._run_id(config))
        if (record := catalog.record_of(self.db, run_id)) is None:
            raise InputError(f"{self.db.name} has no run `{run_id}` whose state could be changed")
        if record.owner or not lease.claim(record, replace(record, status="running"), ()):
            raise ConflictError(f"run `{run_id}` is under way, so its state cannot be changed")
        try:
            return lease.write(rows)
        finally:
            has_more = record.status == "completed"
            lease.release(replace(record, status="paused") if has_more else record, ())

    def _where(self, table: sa.Table, config: RunnableConfig) -> sa.Select[Any]:
        place = (table.c.run_id == self._run_id(config), table.c.namespace == _namespace(config))
        return sa.select(table).where(*place)

    def _rows(self, config: RunnableConfig) -> dict[str, Any]:
        query = self._where(tables.checkpoints, config)
        return {row.id: row for row in self.db.read(lambda c: c.execute(query).all())}

    def _tuple(self, config: RunnableConfig, rows: dict[str, Any], name: str) -> CheckpointTuple:
        parts, about = _folded(rows, name), json.loads(rows[name].about)
        columns = tables.writes.c
        query = self._where(tables.writes, config).where(columns.checkpoint == name)
        query = query.order_by(columns.task_path, columns.task, columns.number)

        def work(connection: sa.Connection) -> tuple[builtins.list[Any], dict[str, str]]:
            pending = [*connection.execute(query)]
            held = [*parts["channel_values"].values(), *(row.data for row in pending)]
            return pending, texts.resolved(connection, self._run_id(config), held)

        pending, found = self.db.read(work)
        values = {key: wrapped(found[held]) for key, held in parts["channel_values"].items()}
        checkpoint: Any = {**about["head"], **parts, "channel_values": values}
        return CheckpointTuple(
            _config(config, name),
            checkpoint,
            about["metadata"],
            _config(config, rows[name].parent) if rows[name].parent else None,
            [(row.task, row.channel, wrapped(found[row.data])) for row in pending],
        )


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns") or "")


def _config(config: RunnableConfig, name: str) -> RunnableConfig:
    place = {"checkpoint_ns": _namespace(config), "checkpoint_id": name}
    return {"configurable": {"thread_id": config["configurable"].get("thread_id"), **place}}


def _changes(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """`None` stands for a key that has gone."""
    gone = dict.fromkeys(old.keys() - new.keys())
    return gone | {key: held for key, held in new.items() if old.get(key) != held}


def _folded(rows: dict[str, Any], name: str | None) -> Tables:
    parts: Tables = {part: {} for part in _PARTS}
    while name is not None:
        for part, changes in json.loads(rows[name].changes).items():
            for key, held in changes.items():
                parts[part].setdefault(key, held)
        name = rows[name].parent
    return {part: {k: v for k, v in held.items() if v is not None} for part, held in parts.items()}
