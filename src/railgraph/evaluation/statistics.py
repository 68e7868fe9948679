"""An interval for a share, a test for paired outcomes, and percentiles."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist, quantiles

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True, slots=True)
class Share:
    passed: int
    total: int

    @property
    def accuracy(self) -> float:
        return self.passed / self.total

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        passed, missed, square = self.passed, self.total - self.passed, _Z**2
        middle = (passed + square / 2) / (self.total + square)
        reach = _Z * math.sqrt(passed * missed / self.total + square / 4) / (self.total + square)
        return middle - reach if passed else 0.0, middle + reach if missed else 1.0


@dataclass(frozen=True, slots=True)
class Latency:
    """In seconds, of `count` measurements."""

    p50: float
    p95: float
    count: int


def latency_of(seconds: Iterable[float]) -> Latency | None:
    found = [*seconds]
    if len(found) < 2:
        return Latency(found[0], found[0], 1) if found else None
    cuts = quantiles(found, n=20, method="inclusive")
    return Latency(cuts[9], cuts[18], len(found))


def sign_test(wins: int, losses: int) -> float:
    """McNemar's exact test: how often a fair coin would split as unevenly, in either direction."""
    tosses, ways, tail = wins + losses, 1, 0
    for heads in range(min(wins, losses) + 1):
        tail += ways
        ways = ways * (tosses - heads) // (heads + 1)
    return min(1.0, 2 * tail / (1 << tosses))
