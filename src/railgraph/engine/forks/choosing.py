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
        until |= {step.id: inner.start for step, inner in self.inward.items()}
        if self.at.kind != "tool":  # such as a failure that was collected
            until.pop(self.at.id, None)
        askers = (*self.kept, *self.inward)
        owners = {
            answer_key(one): step.id for step in askers for one in step.facts.get("asked", ())
        }
        return {
            key: entry
            for key, entry in stored.items()
            if entry.kind != "audit" and entry.time < until.get(owners.get(key, entry.step), 0)
        }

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
        has_calls = any(one.kind == "loop" or _is_call_in_flow(one) for one in step.children)
        if step.kind == "loop" or not has_calls or not (inner := program_in(program, step.labels)):
            return []
        blocks = inner.flow.blocks if inner.flow else ()
        found = (one for b in blocks for code in code_of(b) for one in effects(code, b.scope))
        calls = (part for part, own in found if own is None and isinstance(part, ast.Call))
        return [f"forward() of `{inner.name}` calls `{text_of(call.func, 60)}`" for call in calls]


def _unaffected(around: Step, step: Step) -> list[Step]:
    """Those beside `step` that owe nothing to it."""
    others = [one for one in around.children if one is not step]
    if "after" in step.facts:
        later = {step.name}
        while more := {one.name for one in others if later & {*one.facts["after"]}} - later:
            later |= more
        return [one for one in others if one.name not in later]
    end = math.inf if step.end is None else step.end
    return [one for one in others if one.start < end or _is_beside(around, step, one)]


def _is_beside(around: Step, step: Step, other: Step) -> bool:
    """Whether the two could have run at once, though a limit may have kept them from it."""
    if around.kind == "loop":
        return _iteration(around, step) != _iteration(around, other)
    if step.kind == other.kind == "tool":
        return bool(step.facts["turn"] == other.facts["turn"])
    return step.kind == "part" and step.name == other.name and step.name in ("item", "variant")


def _iteration(loop: Step, call: Step) -> str:
    return next(part for part in call.path[len(loop.path) :] if part.startswith("["))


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
