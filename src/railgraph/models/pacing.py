"""Holds the calls of one model to its rate limits, in the order in which they came."""

from __future__ import annotations

import bisect
import contextlib
import itertools
import math
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from dataclasses import dataclass
from time import monotonic

from railgraph.core.drivers import Driver
from railgraph.core.rates import Charge, Rate
from railgraph.core.usage import Usage

LOOK_UP = 0.25
"""Seconds between a waiting call's looks at its run, of which a part may be stopped unannounced."""
_FIRST_GUESS = 1_024
_MOST_RATIO = 2.0
_WEIGHT = 0.2

_numbers = itertools.count()


@dataclass(frozen=True, slots=True)
class Size:
    """What is known of a request's tokens before it is sent."""

    node: str = ""
    prompt: int = 0
    """Estimated."""
    most_output: int | None = None
    least: int = 0
    """What the provider counts for it, however little it uses."""


class Claim:
    """One call's place in the line, which it keeps through its retries."""

    def __init__(self, size: Size) -> None:
        self.number, self.size = next(_numbers), size
        self.charge: Charge | None = None
        self.bell: Future[None] | None = None


class Pace:
    """Threads and tasks of any event loop can share it."""

    def __init__(self) -> None:
        self._requests: Rate | None = None
        self._tokens: Rate | None = None
        self._held_until = -math.inf
        self._line: list[Claim] = []
        self._learnt: dict[str, tuple[float, float]] = {}
        """For each node: its real input tokens for an estimated one, and the tokens besides."""
        self._lock = threading.Lock()

    def restrict(self, requests: int | None, tokens: int | None) -> None:
        """Of several limits a minute, the lowest holds."""
        with self._lock:
            self._requests = _lowered(self._requests, requests)
            self._tokens = _lowered(self._tokens, tokens)

    @property
    def counts_tokens(self) -> bool:
        return self._tokens is not None

    @property
    def is_open(self) -> bool:
        """Whether there is nothing to wait for, so that a call need not join the line."""
        return not (self._requests or self._tokens or self._line or self._held_until > monotonic())

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._held_until = max(self._held_until, monotonic() + seconds)

    @contextlib.asynccontextmanager
    async def turn(
        self, claim: Claim, driver: Driver, check: Callable[[], None]
    ) -> AsyncIterator[None]:
        """Wait until the claim is first and due, and keep the others behind it meanwhile."""
        with self._lock:
            bisect.insort(self._line, claim, key=lambda one: one.number)
        try:
            while True:
                check()
                with self._lock:
                    left = self._due(claim) - monotonic() if self._line[0] is claim else math.inf
                    claim.bell = bell = Future[None]()
                    bell.set_running_or_notify_cancel()
                if left <= 0:
                    break
                await _doze(driver, bell, left)
            yield
        finally:
            with self._lock:
                self._line.remove(claim)
                self._ring()

    def take(self, claim: Claim) -> bool:
        """Count a request that is sent now, unless it is too early for one."""
        with self._lock:
            if self._due(claim) > (now := monotonic()):
                return False
            if self._requests:
                self._requests.take(1, now)
            if self._tokens:
                claim.charge = self._tokens.take(self._expected(claim.size), now)
            return True

    def settle(self, claim: Claim, usage: Usage) -> None:
        """A request that fails is never settled: the provider may have counted all of it."""
        if self._tokens is None or claim.charge is None:
            return
        size = claim.size
        # A provider's own additions to a short prompt say nothing about a long one.
        ratio = min(usage.input_tokens / max(size.prompt, 1), _MOST_RATIO)
        rest = usage.total_tokens - size.prompt * ratio
        with self._lock:
            self._tokens.settle(claim.charge, max(usage.total_tokens, size.least), monotonic())
            before = self._learnt.get(size.node, (ratio, rest))
            self._learnt[size.node] = _towards(before[0], ratio), _towards(before[1], rest)
            self._ring()

    def _expected(self, size: Size) -> float:
        guess = min(size.most_output or _FIRST_GUESS, _FIRST_GUESS)
        ratio, rest = self._learnt.get(size.node, (1.0, guess))
        return max(size.prompt * ratio + rest, size.least)

    def _due(self, claim: Claim) -> float:
        return max(
            self._held_until,
            self._requests.due(1) if self._requests else -math.inf,
            self._tokens.due(self._expected(claim.size)) if self._tokens else -math.inf,
        )

    def _ring(self) -> None:
        if self._line and (bell := self._line[0].bell) and not bell.done():
            bell.set_result(None)


async def _doze(driver: Driver, bell: Future[None], seconds: float) -> None:
    await driver.wait(bell, min(seconds, LOOK_UP))


def _lowered(rate: Rate | None, per_minute: int | None) -> Rate | None:
    if rate is None:
        return None if per_minute is None else Rate(per_minute)
    rate.per_minute = min(rate.per_minute, per_minute or rate.per_minute)
    return rate


def _towards(mean: float, newest: float) -> float:
    return mean + _WEIGHT * (newest - mean)
