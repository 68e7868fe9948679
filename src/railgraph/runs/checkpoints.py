"""LangGraph's checkpoints in the run database. Each row holds what changed since its parent."""

from __future__ import annotations

import builtins
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import sqlalchemy as sa
from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import NULL_TASK_ID, TASKS
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.constants import START

from railgraph.core.errors import ConflictError, InputError
from railgraph.runs import catalog, tables, texts
from railgraph.runs.database import Database
from railgraph.runs.leases import Lease
from railgraph.runs.savers import ThreadedSaver, text_of, wrapped
from railgraph.runs.texts import Row

Tables: TypeAlias = dict[str, dict[str, Any]]
"""The parts of a checkpoint that grow with its graph."""

_PARTS = ("channel_values", "channel_versions", "versions_seen")
_TRIGGERS = (START, "branch:to:", "join:")


def _select(table: sa.Table) -> sa.Select[Any]:
    is_of_run = table.c.run_id == sa.bindparam("run")
    return sa.select(table).where(is_of_run, table.c.namespace == sa.bindparam("namespace"))


_CHECKPOINTS = _select(tables.checkpoints)
_WRITES = (
    _select(tables.writes)
    .where(tables.writes.c.checkpoint == sa.bindparam("name"))
    .order_by(tables.writes.c.task_path, tables.writes.c.task, tables.writes.c.number)
)


class DatabaseSaver(ThreadedSaver):
    """Takes values that a `TypedSaver` has wrapped. With a lease, it serves that run alone."""

    def __init__(self, db: Database, lease: Lease | None = None) -> None:
        super().__init__()
        self.db, self._lease = db, lease
        self._last: dict[str, tuple[str, Tables]] = {}
        self._written: set[str] = set()
        """The namespaces to which it has begun to write."""
        self._lone: set[str] = set()
        """The checkpoints that have just one task, until that has written."""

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
        rows.append((tables.checkpoints, row | {"changes": json.dumps(changes)}))
        # The checkpoint of an input is followed by another before any node starts.
        self._write(config, rows, may_wait=metadata.get("source") == "input")
        if self._lease is not None:
            self._last[namespace] = whole["id"], new
            if _has_one_task(checkpoint):
                self._lone.add(whole["id"])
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
        # What follows a lone task is the next checkpoint or the end of the run, and either commits.
        is_last = task_id != NULL_TASK_ID and shared["checkpoint"] in self._lone
        if is_last:
            self._lone.discard(shared["checkpoint"])
        self._write(config, rows, may_wait=is_last)

    def delete_thread(self, thread_id: str) -> None:
        if (found := catalog.record_of(self.db, thread_id)) and not catalog.delete_runs(
            self.db, [found]
        ):
            raise ConflictError(f"run `{thread_id}` is under way, so it was not deleted")

    def _run_id(self, config: RunnableConfig) -> str:
        return self._lease.run_id if self._lease else str(config["configurable"]["thread_id"])

    def _write(self, config: RunnableConfig, rows: Sequence[Row], *, may_wait: bool) -> None:
        if self._lease is not None:
            self._written.add(_namespace(config))
            return self._lease.defer(rows) if may_wait else self._lease.write(rows)
        # This is `update_state`, which owns the run for its one write.
        lease = Lease(self.db, run_id := self._run_id(config))
        if (record := catalog.record_of(self.db, run_id)) is None:
            raise InputError(f"{self.db.name} has no run `{run_id}` whose state could be changed")
        if record.status in ("queued", "cancelled"):
            raise ConflictError(
                f"run `{run_id}` is {record.status}, so its state cannot be changed"
            )
        taken = replace(record, status="running", dispatch=None)
        if record.owner or not lease.claim(record, taken, ()):
            raise ConflictError(f"run `{run_id}` is under way, so its state cannot be changed")
        try:
            return lease.write(rows)
        finally:
            has_more = record.status == "completed"
            lease.release(replace(record, status="paused") if has_more else record, ())

    def _place(self, config: RunnableConfig) -> dict[str, str]:
        return {"run": self._run_id(config), "namespace": _namespace(config)}

    def _rows(self, config: RunnableConfig) -> dict[str, Any]:
        if self._lease is not None:
            if self._lease.is_new and _namespace(config) not in self._written:
                return {}
            self._lease.flush()
        found = self.db.read(lambda c: c.execute(_CHECKPOINTS, self._place(config)).all())
        return {row.id: row for row in found}

    def _tuple(self, config: RunnableConfig, rows: dict[str, Any], name: str) -> CheckpointTuple:
        parts, about = _folded(rows, name), json.loads(rows[name].about)

        def work(connection: sa.Connection) -> tuple[builtins.list[Any], dict[str, str]]:
            pending = [*connection.execute(_WRITES, self._place(config) | {"name": name})]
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


def _has_one_task(checkpoint: Checkpoint) -> bool:
    updated = checkpoint.get("updated_channels") or ()
    return TASKS not in updated and sum(name.startswith(_TRIGGERS) for name in updated) == 1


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
