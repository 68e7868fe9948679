"""The rows of a run's timeline: as much of its tree of steps as a page can hold."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator, Mapping, Sequence

from railgraph.inspector.showing import Json
from railgraph.inspector.timing import is_timed
from railgraph.inspector.traces import Trace, around
from railgraph.runs.history import Step

_UNASKED = 150
"""Steps are unfolded, from the outside in, until there are about this many rows."""
_FIRST, _NOTABLE, _OUTERMOST, _FOUND = 20, 10, 100, 200
_PLAIN = ("ok", "skipped")


def timeline_of(
    trace: Trace, opened: Mapping[str, int], chosen: str, find: str, now: float
) -> Json:
    """`opened` has the number of children that a person has asked to see of a step."""
    if (root := trace.root) is None or (axis := trace.axis) is None:
        return {"rows": [], "total": 0, "waits": [], "steps": 0}

    def row(step: Step, depth: int, shown: int) -> Json:
        spells = step.spells if is_timed(step) else []
        bars = [[*axis.stretch(spell, now), spell.status] for spell in spells]
        place = {"depth": depth, "children": len(step.children), "shown": shown, "bars": bars}
        return trace.brief(step, now) | place

    if find:
        wanted = find.casefold()
        found = [
            step
            for step, name in trace.addresses.items()
            if wanted in name.casefold() or wanted == step.status
        ]
        rows = [row(s, 0, 0) | {"label": trace.addresses[s], "children": 0} for s in found[:_FOUND]]
        rows += [{"more": "", "depth": 0, "left": len(found) - _FOUND}] * (len(found) > _FOUND)
    else:
        unfolded = _unfolded(trace, root, opened, trace.steps.get(chosen))
        rows = [row(*one) if isinstance(one, tuple) else one for one in _lines(root, unfolded, 0)]
    before = (spell.status for spell in root.spells)
    waits = [[*wait, status] for wait, status in zip(axis.waits(), before, strict=False)]
    return {"rows": rows, "total": axis.total(now), "waits": waits, "steps": len(trace.addresses)}


def _unfolded(
    trace: Trace, root: Step, opened: Mapping[str, int], chosen: Step | None
) -> dict[Step, Sequence[Step]]:
    """The children that are shown of each step. Those that stand out are always among them."""
    way = {chosen, *around(chosen)} if chosen else set()
    unfolded: dict[Step, Sequence[Step]] = {}
    pending, rows = deque([root]), 0
    while pending:
        step = pending.popleft()
        usual = _OUTERMOST if step is root else _FIRST
        is_due = rows + min(len(step.children), usual) <= _UNASKED and is_timed(step)
        is_due = is_due or step is root or not way.isdisjoint(step.children)
        if count := opened.get(step.id, usual * is_due):
            rest = step.children[count:]
            failed = (one for one in rest if one.status not in _PLAIN)
            critical = (one for one in reversed(rest) if one in trace.critical)
            notable = {*itertools.islice(failed, _NOTABLE), *itertools.islice(critical, 3), *way}
            unfolded[step] = [*step.children[:count], *(one for one in rest if one in notable)]
            rows += len(unfolded[step])
            pending += unfolded[step]
    return unfolded


def _lines(
    step: Step, unfolded: Mapping[Step, Sequence[Step]], depth: int
) -> Iterator[tuple[Step, int, int] | Json]:
    for child in (shown := unfolded.get(step, ())):
        yield child, depth, len(unfolded.get(child, ()))
        yield from _lines(child, unfolded, depth + 1)
    if shown and (left := len(step.children) - len(shown)):
        yield {"more": step.id, "depth": depth, "left": left, "shown": len(shown)}
