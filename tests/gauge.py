"""Shows how many calls are under way at once, without a stopwatch."""

import threading

PATIENCE = 20
"""Seconds to wait for something that must happen. It only keeps a failing test from hanging."""


class Gauge:
    """Each call is held until `expected` calls have been under way together."""

    def __init__(self, expected):
        self.peak = 0
        self.calls = 0
        self._expected = expected
        self._now = 0
        self._full = threading.Event()
        self._lock = threading.Lock()

    def __call__(self, value=None):
        with self._lock:
            self.calls += 1
            self._now += 1
            self.peak = max(self.peak, self._now)
            if self._now == self._expected:
                # The pause gives a call that is over the limit the time to show itself.
                threading.Timer(0.05, self._full.set).start()
        assert self._full.wait(PATIENCE), f"only {self.peak} calls ran at once"
        with self._lock:
            self._now -= 1
        return value
