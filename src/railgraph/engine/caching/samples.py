"""Tells apart identical calls that a run makes in order to get different answers.

Variants, passes, visits and delegations are numbered in a site's path. The calls of a flow are not,
so they are counted: its second identical call is served what the second one got in an earlier run.
"""

from __future__ import annotations

import contextlib
import re
import threading
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace

from railgraph.core.journaling import ABSENT
from railgraph.engine.caching.digests import UnkeyableError, digest
from railgraph.engine.runs import AROUND, Site
from railgraph.models.meter import Meter

_NUMBERED = re.compile(r"\[((variant|pass|visit) \d+|\d+\.\d+)\]")

_callers: ContextVar[tuple[object, ...]] = ContextVar("railgraph_callers", default=())
_tallies = weakref.WeakKeyDictionary[Meter, dict[str, "_Tally"]]()
"""By the meter, which lives as long as its run does, and then by the call."""
_lock = threading.Lock()


@contextlib.contextmanager
def called_from(line: str, items: Sequence[object]) -> Iterator[None]:
    """Within a call of a flow's. `items` are those of the parallel loops around it."""
    token = _callers.set((*_callers.get(), line, items))
    try:
        yield
    finally:
        _callers.reset(token)


async def sample_key(call: str, site: Site) -> str:
    """The key of the answer that this site is due, of all the answers to `call`."""
    outer = (part for one in AROUND.get() if one.run is not site.run for part in one.path)
    call = digest((call, [part for part in (*outer, *site.path) if _NUMBERED.fullmatch(part)]))
    callers, place, journal = _callers.get(), site.key("sample"), replace(site, place="cache")
    try:
        claim = [digest(callers), repr(site.path), place]
    except UnkeyableError:
        claim = [place, repr(site.path), place]
    with _lock:
        tally = _tallies.setdefault(site.meter, {}).setdefault(call, _Tally())
        # Or a `while` that pauses in each pass would begin at its first answer after each resume.
        while (earlier := journal.recall(slot := f"{call} {tally.count}")) is not ABSENT:
            tally.add(*earlier)
        if is_new := place not in tally.numbers:
            tally.add(*claim)
    if is_new and callers:
        await journal.keep(slot, claim)
    return digest((call, tally.numbers[place]))


class _Tally:
    """Of one call. Equal items of a fan-out have one caller, and so share each of its answers."""

    def __init__(self) -> None:
        self.count = 0
        self.numbers: dict[str, tuple[str, int]] = {}
        """Which answer each place gets, whatever the order in which the callers arrive."""
        self._made = Counter[tuple[str, str]]()

    def add(self, caller: str, path: str, place: str) -> None:
        self.count += 1
        self._made[caller, path] += 1
        self.numbers[place] = caller, self._made[caller, path]
