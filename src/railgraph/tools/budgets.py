"""A count of the calls that are still allowed."""

from __future__ import annotations

import threading

from railgraph.core.contracts import brief
from railgraph.core.errors import ConfigError


class Budget:
    """Allows this many tool calls in all, to whatever it is handed to, on any thread."""

    def __init__(self, calls: int) -> None:
        if type(calls) is not int or calls < 0:
            raise ConfigError(f"a Budget is a whole number of calls, not {brief(calls)}")
        self.calls = calls
        self._used = 0
        self._lock = threading.Lock()

    @property
    def remaining(self) -> int:
        return max(self.calls - self._used, 0)

    def __repr__(self) -> str:
        return f"Budget({self.calls}, remaining={self.remaining})"

    def _take(self) -> bool:
        with self._lock:
            is_left = self._used < self.calls
            self._used += is_left
            return is_left

    def _count(self, calls: int) -> None:
        with self._lock:
            self._used += calls
