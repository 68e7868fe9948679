"""Has the identical calls of one process take turns, so that the later ones need not be made."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import AsyncIterator, Hashable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

from railgraph.core.limit import Limit
from railgraph.engine.runs import Site

if TYPE_CHECKING:
    from railgraph.runs.cache import Saved

_GLANCE = 0.25
"""Seconds after which whoever waits looks whether its own run has been stopped."""


class Flight:
    def __init__(self) -> None:
        self.turn = Limit(1)
        self.callers = 0
        self.saved: Saved | None = None
        """What an earlier turn got. The database may have had no room for it."""


_flights: dict[Hashable, Flight] = {}
_lock = threading.Lock()
_outermost: ContextVar[Limit | None] = ContextVar("railgraph_outermost", default=None)


@contextlib.contextmanager
def calling_out(site: Site) -> Iterator[None]:
    """Around the user's code, so that a run which that starts knows that it is inside a node."""
    token = _outermost.set(_outermost.get() or site.slots)
    try:
        yield
    finally:
        _outermost.reset(token)


@contextlib.asynccontextmanager
async def turn_at(call: Hashable, site: Site) -> AsyncIterator[Flight]:
    """However a turn ends, the next begins. Whoever waits holds no slot of its run.

    A run inside a node is the exception, since that node holds one, which the call under way may
    be waiting for. Such a run waits only for its own calls.
    """
    is_inside = _outermost.get() not in (None, site.slots)
    name = os.getpid(), call, site.slots if is_inside else None
    with _lock:
        flight = _flights.setdefault(name, Flight())
        flight.callers += 1
    ticket, limits = flight.turn.request(), site.run.settings
    try:
        # A caller that blocks the event loop of the call under way would wait for ever.
        deadline = time.monotonic() + limits.timeout * (limits.retries + 1)
        while not ticket.done() and time.monotonic() < deadline:
            site.check_running()
            await site.driver.wait(ticket, _GLANCE)
        yield flight
    finally:
        flight.turn.withdraw(ticket)
        with _lock:
            flight.callers -= 1
            if not flight.callers:
                del _flights[name]
