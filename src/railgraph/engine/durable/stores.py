"""The three places for a run: the run database, a LangGraph saver, and this process's memory."""

from __future__ import annotations

import dataclasses
import functools
import json
import threading
import uuid
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver

from railgraph.core.drivers import Driver, TaskDriver
from railgraph.core.errors import ConflictError, StorageError
from railgraph.core.usage import Usage
from railgraph.runs import presence
from railgraph.runs.records import OVER, PENDING, Entry, Record, Stored, usage_from, usage_text

if TYPE_CHECKING:
    from railgraph.runs.database import Database

Saver = BaseCheckpointSaver[Any]

_FORMAT = 1
_RESULTS = ("output", "reply", "tool")


class Store(Protocol):
    """One run's place. `write` is there if entries are stored as they are made."""

    name: str
    saver: Saver
    write: Callable[[Sequence[Entry]], None] | None

    async def read(self) -> Stored | None: ...

    async def claim(self, before: Record | None, record: Record, new: Sequence[Entry]) -> bool:
        """Own the run, unless it has changed since it was read. With no `before`, begin it."""

    async def release(self, record: Record, new: Sequence[Entry]) -> None:
        """Also for a run that was never claimed, of which nothing is then stored."""

    def leave(self) -> None:
        """The caller has gone, so whoever comes next may wait for the release."""


class DatabaseStore:
    """`is_in_step` says that nothing sees a top-level node's output before the next checkpoint."""

    def __init__(
        self,
        db: Database,
        run_id: str,
        driver: Driver,
        usage: Callable[[], Usage],
        *,
        is_in_step: bool = False,
    ) -> None:
        from railgraph.runs.checkpoints import DatabaseSaver
        from railgraph.runs.leases import Lease, rows_for

        self._db, self._driver = db, driver
        self._lease = lease = Lease(db, run_id, usage)
        self._changing = threading.Lock()  # a cancelled run is released while it is being claimed
        self._is_claimed = self._is_released = False
        self.name, self.spans = db.name, lease.spans
        self.saver: Saver = DatabaseSaver(db, lease)

        def write(entries: Sequence[Entry]) -> None:
            may_wait = is_in_step and all(e.kind == "output" and len(e.path) == 1 for e in entries)
            try:
                (lease.defer if may_wait else lease.write)(rows_for(entries))
            except StorageError:
                lease.rescue(rows_for(one for one in entries if one.kind in _RESULTS))
                raise

        self.write: Callable[[Sequence[Entry]], None] | None = write

    async def read(self) -> Stored | None:
        from railgraph.runs import catalog

        def work() -> Stored | None:
            db, run_id = self._db, self._lease.run_id
            if (token := catalog.token_of(db, run_id)) is None:
                return None
            presence.wait_out(token, db.lease)
            return catalog.read_run(db, run_id)

        return await self._driver.block(work)

    async def claim(self, before: Record | None, record: Record, new: Sequence[Entry]) -> bool:
        def work() -> bool:
            with self._changing:
                is_ours = not self._is_released and self._lease.claim(before, record, new)
                self._is_claimed = is_ours and record.dispatch != "unsent"
                return is_ours

        return await self._driver.block(work)

    async def release(self, record: Record, new: Sequence[Entry]) -> None:
        def work() -> None:
            with self._changing:
                self._is_released = True
                if self._is_claimed:
                    self._lease.release(record, new)

        await self._driver.block(work)

    def leave(self) -> None:
        self._lease.presence.is_leaving = True


class SaverStore:
    """Keeps the record beside the checkpoints, as the writes of a checkpoint of its own."""

    name = "the checkpointer"
    write: Callable[[Sequence[Entry]], None] | None = None

    def __init__(
        self, saver: Saver, thread: str, namespace: str, driver: Driver, patience: float
    ) -> None:
        self.saver, self._driver, self._patience = saver, driver, patience
        self._key = (id(saver), thread, namespace)
        self._presence = presence.Presence(self._key)
        place = {"thread_id": thread, "checkpoint_ns": f"{namespace}|railgraph".lstrip("|")}
        self._place: RunnableConfig = {"configurable": place}
        self._revision = 0
        self._is_claimed = False

    async def read(self) -> Stored | None:
        if presence.is_present(self._key):
            await self._driver.block(lambda: presence.wait_out(self._key, self._patience))
        if not self._presence.begin():
            raise ConflictError(f"run `{self._key[1]}` is under way elsewhere in this process")
        found = await ask_saver(self._driver, self.saver, "get_tuple", self._place)
        if found is None or not found.pending_writes:
            return None
        self._place = found.config
        batches = sorted(
            (json.loads(w[2]) for w in found.pending_writes), key=lambda b: b["revision"]
        )
        last = batches[-1]
        if last["format"] > _FORMAT:
            raise StorageError(f"run `{self._key[1]}` was stored by a newer railgraph")
        self._revision = last["revision"]
        record = Record(**last["record"] | {"usage": usage_from(last["record"]["usage"])})
        lines = (line for batch in batches for line in batch["entries"])
        entries = (Entry(key, data, kind, tuple(at), *more) for key, data, kind, at, *more in lines)
        return Stored(record, {entry.key: entry for entry in entries})

    async def claim(self, before: Record | None, record: Record, new: Sequence[Entry]) -> bool:
        if before is None:
            about = {"source": "update", "step": -1, "parents": {}}
            given: Any = (self._place, empty_checkpoint(), about, {})
            self._place = await ask_saver(self._driver, self.saver, "put", *given)
        await self._add(record, new)
        self._is_claimed = True
        return True

    async def release(self, record: Record, new: Sequence[Entry]) -> None:
        is_over = record.status in OVER
        try:
            if self._is_claimed:
                lasting = [one for one in new if one.kind == "tool" or one.key == PENDING]
                await self._add(record, lasting if is_over else new)
        finally:
            self._presence.end()

    def leave(self) -> None:
        self._presence.is_leaving = True

    async def _add(self, record: Record, new: Sequence[Entry]) -> None:
        self._revision += 1
        fields = {one.name: getattr(record, one.name) for one in dataclasses.fields(record)}
        batch = {
            "format": _FORMAT,
            "revision": self._revision,
            "record": fields | {"usage": usage_text(record.usage)},
            "entries": [dataclasses.astuple(one) for one in new],
        }
        given = (self._place, [("railgraph", json.dumps(batch))], str(uuid.uuid4()))
        await ask_saver(self._driver, self.saver, "put_writes", *given)


@dataclasses.dataclass(slots=True, eq=False)
class Held:
    """A run with no database. `kept` has the values that only this process can hold."""

    saver: Saver = dataclasses.field(default_factory=InMemorySaver)
    kept: dict[str, object] = dataclasses.field(default_factory=dict)
    questions: set[str] = dataclasses.field(default_factory=set)
    """The ids of all that it has asked. Once there is one, it is held until it has ended."""


async def ask_saver(driver: Driver, saver: Saver, method: str, *given: object) -> Any:
    is_async = isinstance(driver, TaskDriver)
    call = functools.partial(getattr(saver, f"a{method}" if is_async else method), *given)
    return await call() if is_async else call()
