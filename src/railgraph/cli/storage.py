"""Where a graph keeps its runs: a database, its module's checkpointer, or nowhere."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver

from railgraph.cli.locating import shown
from railgraph.core.drivers import ThreadDriver, finish, in_thread
from railgraph.core.errors import RailgraphError, StorageError
from railgraph.engine.durable.stores import SaverStore
from railgraph.engine.graph import Graph
from railgraph.runs import catalog
from railgraph.runs.database import Database
from railgraph.runs.records import Record, Stored

_LAST_WORD_SECONDS = 2.0


class Storage:
    """Reading makes no database."""

    def __init__(self, graph: Graph, *, is_default: bool) -> None:
        self.db, self._is_default = graph.plan.db, is_default
        saver = graph.checkpointer
        is_own = self.db is None and isinstance(saver, BaseCheckpointSaver)
        self._saver = saver if is_own and not isinstance(saver, InMemorySaver) else None
        self.is_lasting = self.db is not None or self._saver is not None
        """A run outlives this process."""
        self.name = shown(self.db) if self.db else "the module's checkpointer"

    def prepare(self) -> None:
        if self._is_default and self.db is not None:
            prepare_default(self.db)

    def read(self, run_id: str) -> Stored | None:
        if self.db is not None:
            return catalog.read_run(self.db, run_id) if self._is_set_up else None
        if not isinstance(self._saver, BaseCheckpointSaver):
            return None
        with contextlib.closing(ThreadDriver(1)) as driver:
            store = SaverStore(self._saver, run_id, "", driver, 0)
            try:
                return finish(store.read())
            finally:
                finish(store.release(Record(run_id, "", ""), ()))

    def records(self, prefix: str, likely: Iterable[str]) -> dict[str, Record]:
        """Of the runs whose ids start so. A checkpointer has no list, and is asked for `likely`."""
        if self.db is not None:
            found = catalog.list_runs(self.db, prefix=prefix) if self._is_set_up else []
        else:
            found = [stored.record for stored in map(self.read, likely) if stored]
        return {record.id: record for record in found}

    def let_go(self) -> None:
        if self.db is not None:
            let_go(self.db)

    @functools.cached_property
    def _is_set_up(self) -> bool:
        return self.db is not None and self.db.is_set_up()


def let_go(db: Database) -> None:
    """Before an exit, which another machine would notice only when the leases ran out."""
    if db.file is None or db.file.exists():
        with contextlib.suppress(RailgraphError, TimeoutError):
            in_thread(lambda: catalog.disown(db)).result(_LAST_WORD_SECONDS)


def prepare_default(db: Database) -> None:
    """Nobody asked for the default folder, so it keeps itself out of version control."""
    if db.file is None or os.path.exists(db.file):
        return
    folder = db.file.parent
    try:
        folder.mkdir(exist_ok=True)
        with contextlib.suppress(FileExistsError), (folder / ".gitignore").open("x") as new:
            new.write("*\n")
    except OSError as error:
        raise StorageError(
            f"the folder {folder} cannot be made: {error.strerror}. Store runs elsewhere with "
            "--db FILE, or nowhere with --no-db."
        ) from None
