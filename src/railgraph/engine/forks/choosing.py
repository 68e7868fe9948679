"""Which steps of its origin a fork keeps, and which effects it may repeat."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from railgraph.engine.durable.answering import answer_key
from railgraph.engine.forks.bodies import program_in
from railgraph.ir.flow.blocks import code_of
from railgraph.ir.flow.effects import effects
from railgraph.ir.flow.syntax import text_of
from railgraph.ir.steps import Program
from railgraph.runs.history import Step
from railgraph.runs.records import Entry

_MAY_HAVE_RUN = ("ok", "error", "in_doubt", None)


@dataclass(slots=True)
class Choice:
    """A step is around the fork's, or is kept with all inside it, or else is done afresh."""

    at: Step
    is_edited: bool
    inward: dict[Step, Step] = field(default_factory=dict)
    """For each step around it, the next one on the way to it."""
    kept: set[Step] = field(default_factory=set)
    _own_effects: dict[tuple[str, ...], list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        step = self.at
        while step.parent is not None:
            self.inward[step.parent] = step
            for other in _unaffected(step.parent, step):
                self.kept.update(other.walk())
            step = step.parent
        if self.is_edited:
            self.kept.update(self.at.walk())

    def entries(self, stored: Mapping[str, Entry]) -> dict[str, Entry]:
        """The lines of the journal that the fork starts with. It makes its audit anew."""
        until = {step.id: math.inf for step in self.kept}
        until |= {step.id: _times(inner)[0] for step, inner in self.inward.items()}
        if self.at.kind != "tool":  # such as a failure that was collected
            until.pop(self.at.id, None)
        # A question about a call belongs to that call, though its caller asked it.
        askers = sorted({*self.kept, *self.inward, self.at}, key=lambda step: step.kind == "tool")
        owners = {answer_key(key): one.id for one in askers for key in one.facts.get("asked", ())}
        return {
            key: entry
            for key, entry in stored.items()
            if entry.kind != "audit" and entry.time < until.get(owners.get(key, entry.step), 0)
        }

    def is_survived(self, step: Step) -> bool:
        """Whether a kept call had failed, and its flow had gone on to the fork's step."""
        inner = self.inward.get(step.parent) if step.parent else None
        has_ended = inner is None or _times(step)[1] < _times(inner)[0]
        return step.status == "failed" and "place" in step.facts and has_ended

    def again(self, root: Step, recalled: set[str]) -> Iterator[Step]:
        """The steps that may run again. `recalled` are those whose results the fork has."""
        pending = [root]
        while pending:
            step = pending.pop()
            is_settled = step.status in ("ok", "skipped") and not _is_call_in_flow(step)
            if step in self.kept and (is_settled or step.id in recalled):
                continue
            yield step
            pending += reversed(step.children)

    def effect_of(self, step: Step, program: Program) -> list[str]:
        """In words. `step` is one that may run again."""
        if step.kind == "tool":
            has_run = step.facts.get("verdict") in _MAY_HAVE_RUN and step not in self.kept
            is_write = step.facts.get("effect") in ("write", "destructive")
            return [f"`{step.shown}` called `{step.name}`, which writes"] * (has_run and is_write)
        if _runs_code(step) and not (step in self.kept and "asked" in step.facts):
            name = f"{step.shown}:{step.name}" if step.kind == "code" else step.shown
            return [f"`{name}` is Python code that is not declared pure"]
        is_innermost = not any(one.kind == "part" for one in step.children)
        if step.kind not in ("run", "node", "part") or not is_innermost or step.status == "skipped":
            return []
        if step.labels not in self._own_effects:
            self._own_effects[step.labels] = _effects_of_flow(program_in(program, step.labels))
        return self._own_effects[step.labels]


def _effects_of_flow(program: Program | None) -> list[str]:
    """What the code between its calls may do, apart from filling its own lists and dicts."""
    if program is None or program.flow is None:
        return []
    resources, said = {one.name for one in program.context}, []
    for block in program.flow.blocks:
        for part, own in (one for code in code_of(block) for one in effects(code, block.scope)):
            if own is None or own in resources:
                does = "calls" if isinstance(part, ast.Call) else "may change"
                text = text_of(part.func if isinstance(part, ast.Call) else part, 60)
                said.append(f"forward() of `{program.name}` {does} `{text}`")
    return [*dict.fromkeys(said)]


def _times(step: Step) -> tuple[float, float]:
    """A step that a fork has done again still stands where it stood among those that it reused."""
    spells = step.inherited or step.spells
    return spells[0].start, math.inf if spells[-1].end is None else spells[-1].end


def _unaffected(around: Step, step: Step) -> list[Step]:
    """Those beside `step` that owe nothing to it."""
    others = [one for one in around.children if one is not step]
    if "after" in step.facts:
        later = {step.name}
        while more := {one.name for one in others if later & {*one.facts["after"]}} - later:
            later |= more
        return [one for one in others if one.name not in later]
    _, end = _times(step)
    return [one for one in others if _times(one)[0] < end or _is_beside(around, step, one)]


def _is_beside(around: Step, step: Step, other: Step) -> bool:
    """Whether the two could have run at once, though a limit may have kept them from it."""
    if around.kind == "loop":
        return step.iteration_in(around) != other.iteration_in(around)
    if step.kind == other.kind == "tool":
        return bool(step.facts["turn"] == other.facts["turn"])
    return step.kind == "part" and step.name == other.name and step.name in ("item", "variant")


def _is_call_in_flow(step: Step) -> bool:
    return "call" in step.facts


def _runs_code(step: Step) -> bool:
    """Under a modifier, it is the parts that do."""
    if step.status == "skipped" or any(one.kind == "part" for one in step.children):
        return False
    node = step
    while node.kind == "part" and node.name != "merge" and node.parent is not None:
        node = node.parent
    return "code" in node.facts
