"""The order that dependencies impose. Nothing here recurses, so a chain may be any length."""

from __future__ import annotations

import graphlib
from collections.abc import Iterable, Mapping

from railgraph.ir.steps import Delegate, Nested, Program, core_of

Needs = Mapping[str, Iterable[str]]


def in_dependency_order(needs: Needs) -> tuple[list[str], list[list[str]]]:
    """Every name after those that it needs, and the cycles that had to be cut for that.

    In a cycle, each name needs the next, and the last is the first again.
    """
    remaining = {name: list(needed) for name, needed in needs.items()}
    position = {name: index for index, name in enumerate(remaining)}
    cycles: list[list[str]] = []
    while True:
        try:
            return list(graphlib.TopologicalSorter(remaining).static_order()), cycles
        except graphlib.CycleError as error:
            ring: list[str] = error.args[1][:0:-1]
            start = ring.index(min(ring, key=position.__getitem__))
            cycle = [*ring[start:], *ring[: start + 1]]
            remaining[cycle[0]].remove(cycle[1])
            cycles.append(cycle)


def upstream(needs: Needs, name: str) -> set[str]:
    """All that `name` needs, directly or not."""
    found: set[str] = set()
    pending = [name]
    while pending:
        fresh = set(needs[pending.pop()]) - found
        found |= fresh
        pending += fresh
    return found


def has_parallel_steps(program: Program) -> bool:
    """Whether two steps can be under way at once, here or in a nested program."""
    is_in_turn = program.flow or program.machine
    needs = {} if is_in_turn else {step.name: step.after for step in program.steps}
    sorter = graphlib.TopologicalSorter(needs)
    sorter.prepare()
    while ready := sorter.get_ready():
        if len(ready) > 1:
            return True
        sorter.done(*ready)
    return any(
        isinstance(core, Delegate)
        or (isinstance(core, Nested) and has_parallel_steps(core.program))
        for core in (core_of(step.body) for step in program.steps)
    )
