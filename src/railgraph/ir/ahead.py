"""Which steps may start before their round, and what they must wait for."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from dataclasses import dataclass

from railgraph.ir.contents import may_pause
from railgraph.ir.order import in_dependency_order
from railgraph.ir.steps import (
    Ensemble,
    FanOut,
    Guard,
    Program,
    Script,
    Step,
    Think,
    core_of,
    layers,
)


@dataclass(frozen=True, slots=True)
class Schedule:
    rounds: Mapping[str, int]
    """LangGraph runs a step in the round after the last of those that it comes after."""
    early: frozenset[str]
    pausing: frozenset[str]
    followers: Mapping[str, tuple[str, ...]]
    """For each step, the early ones that come after it."""
    feeders: Mapping[str, str]
    """For a fan-out that can take its items one by one, the fan-out that gives them."""


def schedule_of(program: Program) -> Schedule | None:
    """`None` if nothing could gain by it."""
    steps = {step.name: step for step in program.steps}
    rounds: dict[str, int] = {}
    for name in in_dependency_order({name: step.after for name, step in steps.items()})[0]:
        rounds[name] = 1 + max((rounds[before] for before in steps[name].after), default=0)
    widths = collections.Counter(rounds.values())
    first_wide = min((number for number, width in widths.items() if width > 1), default=len(steps))
    free = [step for step in program.steps if is_harmless(step)]
    feeders = {step.name: feeder for step in free if (feeder := _feeder_of(step, steps))}
    first = min([first_wide, *(rounds[feeder] for feeder in feeders.values())])
    if not (early := [step for step in free if rounds[step.name] > first]):
        return None
    followers = collections.defaultdict[str, tuple[str, ...]](tuple)
    for step in early:
        for before in step.after:
            followers[before] += (step.name,)
    pausing = frozenset(step.name for step in program.steps if _may_pause(step))
    return Schedule(rounds, frozenset(s.name for s in early), pausing, dict(followers), feeders)


def is_harmless(step: Step) -> bool:
    """Whether it changes nothing outside the run, and asks nobody.

    A nested program needs the graph node that holds it, so only its own steps run ahead.
    """
    is_plain = isinstance(core_of(step.body), Script | Think)
    return is_plain and step.effect in ("none", "read") and not _may_pause(step)


def _may_pause(step: Step) -> bool:
    return may_pause(Program(step.name, (), (), (step,), step.source))


def _feeder_of(step: Step, steps: Mapping[str, Step]) -> str | None:
    if not isinstance(fan_out := step.body, FanOut) or fan_out.path:
        return None
    over = next((read for read in step.reads if read.name == fan_out.over), None)
    if over is None or over.origin != "node" or not isinstance(steps[over.key].body, FanOut):
        return None
    taken = set()
    for layer in layers(fan_out.body):
        asking = layer.merge if isinstance(layer, Ensemble) else layer
        taken |= {p.name for p in asking.params} if isinstance(asking, Script | Think) else set()
        taken |= {layer.over} if isinstance(layer, FanOut) else set()
        taken |= {over.name} if isinstance(layer, Guard) else set()  # it may read any input
    is_whole = over.name in taken or sum(r.key == over.key for r in step.reads) > 1
    return None if is_whole else over.key
