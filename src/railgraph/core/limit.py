"""A first-come, first-served limit that threads and tasks of any event loop can share."""

from __future__ import annotations

import threading
from collections import deque
from concurrent.futures import Future


class Limit:
    """At most `size` holders at a time."""

    __slots__ = ("_held", "_lock", "_waiting", "size")

    def __init__(self, size: int) -> None:
        self.size = size
        self._held = 0
        self._waiting: deque[Future[None]] | None = None
        """Every run has limits, and most are never reached, while an empty deque has 760 bytes."""
        self._lock = threading.Lock()

    def try_acquire(self) -> bool:
        with self._lock:
            free = self._held < self.size and not self._waiting
            self._held += free
            return free

    def request(self) -> Future[None]:
        """Join the queue. The future completes when the place is the caller's."""
        ticket: Future[None] = Future()
        with self._lock:
            self._waiting = self._waiting or deque()
            self._waiting.append(ticket)
        self._admit()
        return ticket

    def withdraw(self, ticket: Future[None]) -> None:
        """Leave the queue, or give the place back if it was granted meanwhile."""
        if not ticket.cancel():
            self.release()

    def release(self) -> None:
        with self._lock:
            self._held -= 1
        if self._waiting:
            self._admit()

    def resize(self, size: int) -> None:
        self.size = size
        self._admit()

    def _admit(self) -> None:
        granted = []
        with self._lock:
            while self._waiting and self._held < self.size:
                ticket = self._waiting.popleft()
                if ticket.set_running_or_notify_cancel():
                    self._held += 1
                    granted.append(ticket)
        for ticket in granted:
            ticket.set_result(None)
