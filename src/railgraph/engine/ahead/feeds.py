"""Hands the outputs of a fan-out, one by one, to the fan-outs that map over them."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from railgraph.core.errors import StoppedError
from railgraph.engine.runs import Site

FEED = "@@feed"
"""Under this name, a fan-out is given the `Feed` that it is to fill."""


class Feed:
    """`opened` is called at the first output, when the giver has all the workers that it needs."""

    def __init__(self, opened: Callable[[], None]) -> None:
        self.count = 0
        self._opened = opened
        self._outputs: dict[int, Any] = {}
        self._waiting: dict[int, Future[None]] = {}
        self._is_closed = False
        self._lock = threading.Lock()

    def put(self, index: int, output: object) -> None:
        with self._lock:
            is_first, self._outputs[index] = not self._outputs, output
            waiting = self._waiting.pop(index, None)
        if waiting is not None:
            waiting.set_result(None)
        if is_first and self.count > 1:
            self._opened()

    def close(self) -> None:
        with self._lock:
            self._is_closed, waiting, self._waiting = True, self._waiting, {}
        for future in waiting.values():
            future.set_result(None)

    async def item(self, index: int, site: Site) -> Any:
        """If the giver ends without it, the site's group is stopped."""
        with self._lock:
            if index not in self._outputs and not self._is_closed and index not in self._waiting:
                self._waiting[index] = Future()
                self._waiting[index].set_running_or_notify_cancel()
            waiting = self._waiting.get(index)
        if waiting is not None:
            await site.driver.wait(waiting)
        if index not in self._outputs:
            site.group.stopped = True
            raise StoppedError("the run was stopped")
        return self._outputs[index]
