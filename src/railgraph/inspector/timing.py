"""The time axis of a run, on which waits take no time, and its critical path."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence

from railgraph.runs.history import Spell, Step


def is_timed(step: Step) -> bool:
    """A step that a fork reused has its origin's times."""
    return not step.facts.get("reused")


class Axis:
    """The spells of the run, end to end. Between two of them no process was at work on it."""

    def __init__(self, root: Step) -> None:
        self._starts = [spell.start for spell in root.spells]
        self._ends = [*self._starts]
        """The last that was heard of each spell."""
        self.is_live = root.status == "running"
        for step in filter(is_timed, root.walk()):
            for spell in step.spells:
                place = self._place(spell.start)
                limit = self._starts[place + 1] if place + 1 < len(self._starts) else math.inf
                self._ends[place] = max(self._ends[place], min(spell.end or spell.start, limit))
        lengths = (end - start for start, end in zip(self._starts, self._ends, strict=True))
        self._before = [0.0, *itertools.accumulate(lengths)]

    def total(self, now: float) -> float:
        """The seconds of work."""
        return self._before[-1] + (max(now - self._ends[-1], 0) if self.is_live else 0)

    def waits(self) -> list[tuple[float, float]]:
        """Where each is on the axis, and how long it lasted."""
        later = enumerate(self._starts[1:])
        return [(self._before[place + 1], start - self._ends[place]) for place, start in later]

    def stretch(self, spell: Spell, now: float) -> tuple[int, float, float]:
        """The number of waits before it, and its start and its end on the axis."""
        place = self._place(spell.start)
        last = self.total(now) if place + 1 == len(self._starts) else self._before[place + 1]
        shift = self._before[place] - self._starts[place]
        start = min(max(spell.start + shift, self._before[place]), last)
        return place, start, last if spell.end is None else max(min(spell.end + shift, last), start)

    def seconds(self, step: Step, now: float) -> float | None:
        stretches = (self.stretch(spell, now) for spell in step.spells)
        return sum(end - start for _, start, end in stretches) if is_timed(step) else None

    def _place(self, time: float) -> int:
        return max(bisect.bisect_right(self._starts, time) - 1, 0)


def critical_path(root: Step) -> set[Step]:
    """At each level: the step that ended last, the one that it waited for, and so on back."""
    path, pending = set(), [root]
    while pending:
        path.add(step := pending.pop())
        pending += _chain(step, [*filter(is_timed, step.children)])
    return path


def _chain(around: Step, steps: Sequence[Step]) -> Iterator[Step]:
    if not steps:
        return
    step: Step | None = max(steps, key=_end)
    if around.kind == "loop" and step is not None:  # its iterations owe nothing to each other
        steps = [one for one in steps if one.iteration_in(around) == step.iteration_in(around)]
    ordered, named = sorted(steps, key=_end), {one.name: one for one in steps}
    seen = set()
    while step is not None and step not in seen:
        seen.add(step)
        yield step
        place = bisect.bisect_right(ordered, step.start, key=_end)
        before = ordered[place - 1] if place else None
        if "after" in step.facts:
            needed = (named[name] for name in step.facts["after"] if name in named)
            last = max(needed, key=_end, default=None)
            ready = around.start if last is None else _end(last)
            # A node also waits for the rest of LangGraph's round, unless it may run ahead.
            is_held = before is not None and _end(before) - ready > step.start - _end(before)
            before = before if is_held else last
        step = before


def _end(step: Step) -> float:
    return math.inf if step.end is None else step.end
