"""When a limit a minute lets the next amount through. It reads no clock and never waits."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass

SHARE = 0.96
"""Of the limit. The rest allows for requests that leave evenly and arrive less so."""
_WINDOW = 61.0
_CATCH_UP = 0.02
"""Seconds of a late start that the next one makes up for, since every sleep overshoots."""
_CREDIT_SECONDS = 10.0


@dataclass(slots=True)
class Charge:
    time: float
    amount: int
    is_in_window: bool = True


class Rate:
    """Spaces amounts evenly, and also keeps every minute's sum within the limit.

    The spacing satisfies a token bucket of any depth and a limit that is enforced by the second.
    It does not satisfy a sliding window, which a large amount at the end would overfill.
    """

    def __init__(self, per_minute: int) -> None:
        self.per_minute = per_minute
        self._next = -math.inf
        self._credit = 0.0
        self._window: deque[Charge] = deque()
        self._sum = 0

    def due(self, amount: float) -> float:
        """The earliest time to take `amount`. One above the limit gets a minute to itself."""
        due, excess = self._next, self._sum + self._capped(amount) - self.per_minute
        for charge in self._window:
            if excess <= 0:
                break
            due, excess = max(due, charge.time + _WINDOW), excess - charge.amount
        return due

    def take(self, amount: float, now: float) -> Charge:
        while self._window and self._window[0].time + _WINDOW <= now:
            old = self._window.popleft()
            self._sum, old.is_in_window = self._sum - old.amount, False
        self._window.append(charge := Charge(now, self._capped(amount)))
        self._sum += charge.amount
        self._next = max(self._next, now - _CATCH_UP) + self._seconds(charge.amount)
        return charge

    def settle(self, charge: Charge, amount: float, now: float) -> None:
        """Put what was really used in place of what was taken."""
        more = self._capped(amount) - charge.amount
        charge.amount += more
        self._sum += more if charge.is_in_window else 0
        # What comes back ends the present gap, and the rest only offsets later overruns: spent
        # at once, it would be a burst.
        owed = self._seconds(more) - self._credit
        if owed > 0:
            # Time in which nothing was taken has paid for some of it.
            self._next, self._credit = self._next + owed, 0.0
        else:
            back = min(-owed, max(self._next - now, 0.0), max(-self._seconds(more), 0.0))
            self._next, self._credit = self._next - back, min(-owed - back, _CREDIT_SECONDS)

    def _capped(self, amount: float) -> int:
        return min(math.ceil(amount), self.per_minute)

    def _seconds(self, amount: float) -> float:
        return amount * 60 / (self.per_minute * SHARE)
