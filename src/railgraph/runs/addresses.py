"""The names by which a person picks one step of a stored run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from railgraph.core.errors import InputError, show_path
from railgraph.core.names import listed, suggest
from railgraph.runs.history import History, Step


def addresses_of(history: History) -> dict[str, Step]:
    """`fetch[3]`, `outer.inner`, `research:search`. One that ran several times gets `@1`, `@2`."""
    if history.root is None:
        return {}
    names, pending = {history.root: ""}, [history.root]
    while pending:
        around = pending.pop()
        inside = [(step, names[around] + _own(around, step)) for step in _within(around)]
        counts, numbers = Counter(name for _, name in inside), Counter[str]()
        for step, name in inside:
            numbers[name] += 1
            names[step] = name.lstrip(".:") + (f"@{numbers[name]}" if counts[name] > 1 else "")
            pending += [] if _lends_no_name(step) else [step]
    return {names[step]: step for step in history.root.walk() if step is not history.root}


def step_at(history: History, address: str) -> Step:
    """By its address or its id. Raises `InputError`."""
    known = addresses_of(history)
    step = known.get(address) or history.steps.get(address)
    if step is not None and step.parent is not None:
        return step
    lead = f"run `{history.record.id}`"
    if several := [name for name in known if name.rpartition("@")[0] == address]:
        raise InputError(f"{lead} came to `{address}` more than once; pick {listed(several)}")
    raise InputError(f"{lead} has no step `{address}`: {suggest(address, known, 'its steps are')}")


def _within(around: Step) -> Iterator[Step]:
    """The calls of one turn come in the model's order, whichever began first."""
    calls = [step for step in around.children if step.kind == "tool"]
    calls.sort(key=lambda step: (step.facts["turn"], step.facts["index"]))
    for step in (*(one for one in around.children if one.kind != "tool"), *calls):
        yield step
        yield from _within(step) if _lends_no_name(step) else ()


def _lends_no_name(step: Step) -> bool:
    is_inside = step.parent is not None and step.parent.path == step.path
    return step.kind in ("tool", "loop") or (step.kind == "agent" and is_inside)


def _own(around: Step, step: Step) -> str:
    if not (parts := step.path[len(around.path) :]):
        return f":{step.name if step.kind in ('tool', 'code') else step.kind}"
    if "call" in step.facts:  # its label tells the places where a flow calls one node apart
        parts = (step.name, *(part for part in parts if part.startswith("[")))
    return show_path(("", *parts))
