"""What a spec adds to a step: what its conditions read, and a branch's output."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from railgraph.core import hints
from railgraph.core.hints import Hint
from railgraph.ir.prompts import Types
from railgraph.ir.steps import (
    Body,
    FanOut,
    Guard,
    Input,
    Param,
    Read,
    Repeat,
    Review,
    Wrapper,
    as_identifier,
    core_of,
    layers,
)
from railgraph.pipeline.drafts import Draft
from railgraph.pipeline.modifiers import If, Operator
from railgraph.pipeline.spec import limits
from railgraph.pipeline.spec.bypassing import check_call, check_calls
from railgraph.pipeline.spec.conditions import Condition
from railgraph.pipeline.spec.lookup import Lookup, Outer
from railgraph.pipeline.spec.places import Place
from railgraph.pipeline.spec.reviewing import Notice
from railgraph.pipeline.spec.traversal import loose_paths


@dataclass(frozen=True, slots=True)
class Branch:
    """A node that gives the output of whichever arm ran."""

    arms: tuple[str, ...]
    guards: int
    """How many of each arm's outer layers are the conditions of this branch and those around it."""


class SpecWiring(Lookup):
    def __init__(
        self,
        drafts: Sequence[Draft],
        declared: Sequence[Input] | None,
        outer: Outer,
        branches: Mapping[str, Branch],
    ) -> None:
        self._branches = branches
        self._reported: set[tuple[str, str]] = set()
        super().__init__(drafts, declared, outer)

    def _needs_of(self, draft: Draft) -> list[str]:
        read = [self._node_called(name, draft) for name in _names_in_conditions(draft)]
        return list(dict.fromkeys([*super()._needs_of(draft), *filter(None, read)]))

    def _wire(self, draft: Draft) -> None:
        if branch := self._branches.get(draft.name):
            outputs = [self._unguarded(arm, branch.guards) for arm in branch.arms]
            draft.output = hints.union(outputs if len(outputs) == 2 else [*outputs, hints.NoneType])
        super()._wire(draft)
        step = self._steps[draft.name]
        check_calls(step.body, draft.scope, step.source)
        piped = {want.param.name for want in draft.wants if want.how == "piped"}
        taken = next((read for read in step.reads if read.name in piped), None)
        added: dict[str, Read] = {}
        body = self._bound(step.body, draft, {"input": taken} if taken else {}, added)
        after = (*step.after, *(read.key for read in added.values() if read.origin == "node"))
        self._steps[draft.name] = replace(
            step, body=body, reads=(*step.reads, *added.values()), after=(*dict.fromkeys(after),)
        )

    def _unguarded(self, arm: str, guards: int) -> Hint:
        held = list(layers(self._steps[arm].body))[guards:] if arm in self._steps else []
        return held[0].output if held else Any

    def _bound(
        self, body: Body, draft: Draft, own: Mapping[str, Read], added: dict[str, Read]
    ) -> Body:
        """The body with its conditions checked. What they read besides `own` goes to `added`."""
        if not isinstance(body, Wrapper):
            return body
        names, problems = draft.scope.names, draft.scope.problems
        if isinstance(body, FanOut):
            stated = (p.hint for p in core_of(body).params if p.name == body.item)
            hint = next(stated, Any) if body.element is Any else body.element
            item = Read(body.item, "node", draft.name, hint)
            roots = (read.hint for read in self._steps[draft.name].reads if read.name == body.over)
            problems += loose_paths(body, next(roots, Any), draft.name, names)
            own = {**own, body.item: item, "item": item}
        elif isinstance(body, Repeat) and body.until and isinstance(body.until.call, Condition):
            types = dict.fromkeys(("output", as_identifier(draft.name)), body.output)
            self._check(body.until.call, types, types, draft)
        elif isinstance(body, Guard) and body.condition:
            if isinstance(condition := body.condition.call, Condition):
                call = self._looked_up(condition, draft, own, added)
                body = replace(body, condition=replace(body.condition, call=call))
        elif isinstance(body, Review):
            body = self._reviewing(body, draft, own, added)
        return replace(body, body=self._bound(body.body, draft, own, added))

    def _reviewing(
        self, review: Review, draft: Draft, own: Mapping[str, Read], added: dict[str, Read]
    ) -> Review:
        if review.condition is None or not isinstance(notice := review.condition.call, Notice):
            return review
        output = Read(as_identifier(draft.name), "node", draft.name, review.output)
        # In the state, the output hides a parameter that has the node's name.
        seen = {name: read for name, read in own.items() if read.name != output.name}
        seen |= {"output": output, output.name: output}
        notice = notice.bound(lambda part: self._looked_up(part, draft, seen, added))
        if not isinstance(notice.when, str):
            return replace(review, condition=replace(review.condition, call=notice))
        when = draft.scope.function(
            notice.when, review.source, "missing-function", "condition-type"
        )
        if when is None:
            return review
        check_call(when.call, draft.scope, when.source)
        return replace(review, condition=notice.around(when))

    def _looked_up(
        self, condition: Condition, draft: Draft, own: Mapping[str, Read], added: dict[str, Read]
    ) -> Condition:
        variables = condition.expression.variables
        params = {r.name: r for r in self._steps[draft.name].reads if r.origin != "context"}
        used = {}
        for name in variables:
            read = own.get(name)
            if read is None and (read := self._beyond(draft, name, condition.place)):
                added[read.name] = read
            if read := read or params.get(name):
                used[name] = read
        types = {name: read.hint for name, read in used.items()}
        # Until a prompt or a function is known, the parameters and inputs that it adds are not.
        if draft.is_open or (self._first is not None and self._first.is_open):
            types = dict.fromkeys(variables, Any) | types
        offered = self._visible(draft) | {name: read.hint for name, read in own.items()}
        self._check(condition, types, offered, draft)
        keys = {name: read.name for name, read in used.items()}
        return replace(condition, keys=keys)

    def _beyond(self, draft: Draft, name: str, at: Place) -> Read | None:
        """A node or an input, under a name that no parameter has, so the body never gets it."""
        called = f"{name}?"
        if node := self._node_called(name, draft):
            return Read(called, "node", node, self._output_of(node))
        for given in self._inputs.values():
            if as_identifier(given.name) == name:
                self._check_plain(draft, name, at)
                return Read(called, "input", given.name, given.hint, given.default)
        if name == "input":
            return self._piped(draft, called)
        return self._from_outside(draft, name, Param(called, Any, at))

    def _check(self, condition: Condition, types: Types, offered: Types, draft: Draft) -> None:
        if len(draft.scope.problems) >= limits.PROBLEMS:
            return
        for found in condition.problems(types, offered, draft.scope.names):
            if (found.path, found.message) not in self._reported:  # every arm has the condition
                self._reported.add((found.path, found.message))
                draft.scope.problems.append(found)


def _names_in_conditions(draft: Draft) -> Iterator[str]:
    for modifier in draft.part.modifiers:
        if isinstance(modifier, If) and isinstance(modifier.condition, Condition):
            yield from modifier.condition.expression.variables
        elif isinstance(modifier, Operator) and isinstance(modifier.when, Notice):
            for part in modifier.when.parts():
                yield from (name for name in part.expression.variables if name != "output")
