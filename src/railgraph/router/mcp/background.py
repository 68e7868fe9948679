"""An event loop on a thread of its own, so that one session serves every thread and loop."""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import logging
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent import futures
from typing import Any, TypeVar

from railgraph.core.errors import ToolError

T = TypeVar("T")

_THREAD = "railgraph-mcp"
_LONGEST_CLOSE = 15.0  # the SDK asks a process to stop, then tells it to, then kills it


class Background:
    """`wind_down` is called on the loop when it closes, and makes its tasks end."""

    def __init__(self, label: str, wind_down: Callable[[], None]) -> None:
        self.is_closed = False
        self._label, self._wind_down = label, wind_down
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._closing = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda loop, context: None)
        _silence_the_sdk()
        self._thread = threading.Thread(target=self._run, name=_THREAD, daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def check_open(self) -> None:
        if os.getpid() != self._process:
            raise ToolError(f"{self._label} was added before a fork; add it in this process")
        if self.is_closed:
            raise ToolError(f"the connection to {self._label} was closed; add the server again")

    def submit(self, work: Callable[[], Coroutine[Any, Any, T]]) -> futures.Future[T]:
        with self._lock:
            self.check_open()
            return asyncio.run_coroutine_threadsafe(work(), self._loop)

    def wait(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        outcome = self.submit(work)
        try:
            return outcome.result()
        finally:
            outcome.cancel()  # the caller may have been interrupted

    def close(self) -> None:
        if os.getpid() != self._process:
            return
        with self._lock:
            if not self.is_closed:
                self.is_closed = True
                self._loop.call_soon_threadsafe(self._closing.set)
        if threading.current_thread() is not self._thread:
            self._thread.join(_LONGEST_CLOSE)
            atexit.unregister(self.close)

    def _run(self) -> None:
        # A runner ends by starting a thread, which newer Pythons refuse to do at exit.
        runner = asyncio.Runner(loop_factory=lambda: self._loop)
        with contextlib.suppress(RuntimeError), runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        await self._closing.wait()
        self._wind_down()
        # Cancelling these would cut through the shield under which the SDK stops its process.
        if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(tasks, timeout=_LONGEST_CLOSE)


def _silence_the_sdk() -> None:
    """Its logs quote URLs and raw messages. The application's own use of it still logs."""
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in ("mcp", "httpx2") or name == "client":
            logging.getLogger(name).addFilter(_is_from_elsewhere)


def _is_from_elsewhere(record: logging.LogRecord) -> bool:
    return threading.current_thread().name != _THREAD
