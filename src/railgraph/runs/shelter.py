"""Keeps transactions away from Ctrl-C, which could leave one open, with its locks."""

from __future__ import annotations

import contextvars
import os
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_LINGER = 0.1
"""Seconds for which a thread waits for more work. Starting one costs as much as a transaction."""

_idle: list[_Worker] = []


def sheltered(work: Callable[[], T]) -> T:
    """What `work` gives. Only the main thread gets signals, so for that one another does it."""
    main = threading.main_thread()
    # It counts as dead once the interpreter is shutting down, when no thread can be started.
    if threading.current_thread() is not main or not main.is_alive():
        return work()
    try:
        worker = _idle.pop()
    except IndexError:
        worker = _Worker()
    return worker.do(work)


class _Worker:
    """Whoever takes it from `_idle` has it: a caller, or its own thread, which then ends."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._is_started = False

    def do(self, work: Callable[[], T]) -> T:
        outcomes: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
        context = contextvars.copy_context()

        def job() -> None:
            outcome: tuple[Any, BaseException | None]
            try:
                outcome = context.run(work), None
            except BaseException as error:
                outcome = None, error
            _idle.append(self)
            outcomes.put(outcome)

        self._jobs.put(job)
        if not self._is_started:
            self._is_started = True
            threading.Thread(target=self._serve, name="railgraph", daemon=True).start()
        result: T
        result, error = outcomes.get()
        if error is not None:
            raise error
        return result

    def _serve(self) -> None:
        while True:
            try:
                self._jobs.get(timeout=_LINGER)()
            except queue.Empty:
                try:
                    return _idle.remove(self)
                except ValueError:  # it has just been taken, and its job is on the way
                    continue


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
