"""The names by which a person picks one step of a stored run."""

from __future__ import annotations

from collections import Counter

from railgraph.core.errors import InputError
from railgraph.core.names import listed, suggest
from railgraph.runs.history import History, Step


def addresses_of(history: History) -> dict[str, Step]:
    """`fetch[3]`, `outer.inner`, `research:search`. Those that share a name get `#1`, `#2`."""
    steps = [*history.root.walk()][1:] if history.root else []
    counts, found = Counter(map(_name, steps)), {}
    numbers = Counter[str]()
    for step in steps:
        numbers[name := _name(step)] += 1
        found[name if counts[name] == 1 else f"{name}#{numbers[name]}"] = step
    return found


def step_at(history: History, address: str) -> Step:
    """By its address or its id. Raises `InputError`."""
    known = addresses_of(history)
    step = known.get(address) or history.steps.get(address)
    if step is not None and step.parent is not None:
        return step
    lead = f"run `{history.record.id}`"
    if several := [name for name in known if name.rpartition("#")[0] == address]:
        raise InputError(f"{lead} came to `{address}` more than once; pick {listed(several)}")
    raise InputError(f"{lead} has no step `{address}`: {suggest(address, known, 'its steps are')}")


def _name(step: Step) -> str:
    if step.kind in ("tool", "code"):
        return f"{step.shown}:{step.name}"
    is_inside = step.parent is not None and step.parent.path == step.path
    return f"{step.shown}:{step.kind}".removeprefix(":") if is_inside else step.shown
