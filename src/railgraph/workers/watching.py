"""Waits for any number of runs to change, with one query at a time for them all."""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError

from railgraph.core.drivers import in_thread
from railgraph.core.errors import InputError
from railgraph.runs import catalog
from railgraph.runs.database import Database
from railgraph.runs.records import Record

_PAUSE = 0.1
_A_QUERY = 2000


def is_settled(record: Record) -> bool:
    """Whether it stays as it is until somebody answers or resumes it."""
    return record.status not in ("queued", "running")


class Watch:
    """Its thread lasts while anything waits. `on_queued` is told when a run waits for a worker."""

    def __init__(self, db: Database, on_queued: Callable[[], None]) -> None:
        self._db, self._on_queued = db, on_queued
        self._waiting: dict[Future[Record], tuple[str, Callable[[Record], bool]]] = {}
        self._lock = threading.Lock()
        self._is_polling = False

    def until(self, run_id: str, holds: Callable[[Record], bool]) -> Future[Record]:
        """Cancel it to stop waiting."""
        future: Future[Record] = Future()
        with self._lock:
            self._waiting[future] = run_id, holds
            if not self._is_polling:
                self._is_polling = True
                in_thread(self._poll)
        return future

    def _poll(self) -> None:
        while True:
            with self._lock:
                self._waiting = {one: what for one, what in self._waiting.items() if not one.done()}
                self._is_polling = bool(self._waiting)
                if not self._is_polling:
                    return
                waiting = iter([*self._waiting.items()])
            began = time.thread_time()
            while some := dict(itertools.islice(waiting, _A_QUERY)):
                self._look(some)
            time.sleep(max(_PAUSE, 10 * (time.thread_time() - began)))

    def _look(self, waiting: dict[Future[Record], tuple[str, Callable[[Record], bool]]]) -> None:
        try:
            found = catalog.records_of(self._db, {run_id for run_id, _ in waiting.values()})
            if any(record.status == "queued" for record in found.values()):
                self._on_queued()
        except Exception as error:
            for future in waiting:
                with contextlib.suppress(InvalidStateError):
                    future.set_exception(error)
            return
        for future, (run_id, holds) in waiting.items():
            with contextlib.suppress(InvalidStateError):  # it was cancelled meanwhile
                if run_id not in found:
                    future.set_exception(InputError(f"{self._db.name} has no run `{run_id}`"))
                elif holds(found[run_id]):
                    future.set_result(found[run_id])
