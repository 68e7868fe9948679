"""What a spec adds to the wiring: declared inputs, what conditions read, and branches' outputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from railgraph.core import hints
from railgraph.core.hints import Hint
from railgraph.ir.steps import (
    Body,
    Ensemble,
    FanOut,
    Function,
    Guard,
    Input,
    Param,
    Read,
    Repeat,
    as_identifier,
    core_of,
    layers,
)
from railgraph.pipeline.drafts import Draft, Want
from railgraph.pipeline.modifiers import Each, If
from railgraph.pipeline.spec.conditions import Condition
from railgraph.pipeline.spec.places import Place
from railgraph.pipeline.wiring import Wiring


@dataclass(frozen=True, slots=True)
class Branch:
    """A node that gives the output of whichever arm ran."""

    arms: tuple[str, ...]
    guards: int
    """How many of each arm's outer layers are the conditions of this branch and those around it."""


class SpecWiring(Wiring):
    def __init__(
        self,
        drafts: Sequence[Draft],
        declared: Sequence[Input] | None,
        branches: Mapping[str, Branch],
    ) -> None:
        self._declared = declared
        self._branches = branches
        for draft in drafts:
            for want in draft.wants:
                if not isinstance(want.param.source, Place):  # a parameter of a provided function
                    at = draft.part._source.parameter(want.param.name)
                    want.param = replace(want.param, source=at)
            if declared is not None and draft.previous is None and not draft.has(Each):
                _give_inputs(draft, declared)
        super().__init__(drafts, declared or ())

    def _find_first(self, drafts: Sequence[Draft]) -> Draft | None:
        return super()._find_first(drafts) if self._declared is None else None

    def _needs_of(self, draft: Draft) -> list[str]:
        read = [self._node_called(name, draft) for name in _names_in_guards(draft)]
        return list(dict.fromkeys([*super()._needs_of(draft), *filter(None, read)]))

    def _node_called(self, name: str, draft: Draft) -> str | None:
        if name == "input" and name not in self._nodes:
            return draft.previous
        found = self._nodes.get(name)
        return found.name if found is not None and found is not draft else None

    def _wire(self, draft: Draft) -> None:
        if branch := self._branches.get(draft.name):
            outputs = [self._unguarded(arm, branch.guards) for arm in branch.arms]
            draft.output = hints.union(outputs if len(outputs) == 2 else [*outputs, hints.NoneType])
        super()._wire(draft)
        step = self._steps[draft.name]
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
        if not isinstance(body, FanOut | Ensemble | Repeat | Guard):
            return body
        names, problems = draft.scope.names, draft.scope.problems
        if isinstance(body, FanOut):
            stated = (p.hint for p in core_of(body).params if p.name == body.item)
            hint = next(stated, Any) if body.element is Any else body.element
            item = Read(body.item, "node", draft.name, hint)
            own = {**own, body.item: item, "item": item}
        elif isinstance(body, Repeat) and body.until and isinstance(body.until.call, Condition):
            types = dict.fromkeys(("output", as_identifier(draft.name)), body.output)
            problems += body.until.call.problems(types, names)
        elif isinstance(body, Guard) and body.condition is not None:
            body = replace(body, condition=self._guarding(body.condition, draft, own, added))
        return replace(body, body=self._bound(body.body, draft, own, added))

    def _guarding(
        self, function: Function, draft: Draft, own: Mapping[str, Read], added: dict[str, Read]
    ) -> Function:
        if not isinstance(condition := function.call, Condition):
            return function
        variables = condition.expression.variables
        beyond = self._in_sight(draft)
        params = {r.name: r for r in self._steps[draft.name].reads if r.origin != "context"}
        seen = {**params, **beyond, **own}
        types = {name: read.hint for name, read in seen.items()}
        # Until a prompt or a function is known, the parameters and inputs that it adds are not.
        if draft.is_open or (self._first is not None and self._first.is_open):
            types = dict.fromkeys(variables, Any) | types
        draft.scope.problems.extend(condition.problems(types, draft.scope.names))
        used = {name: seen[name] for name in variables if name in seen}
        added |= {read.name: read for name, read in used.items() if read is beyond.get(name)}
        keys = {name: read.name for name, read in used.items()}
        return replace(function, call=replace(condition, keys=keys))

    def _in_sight(self, draft: Draft) -> dict[str, Read]:
        """Every input and node, under a name that no parameter has, so the body never gets it."""
        found = {
            as_identifier(name): Read(f"{name}?", "input", name, given.hint, given.default)
            for name, given in self._inputs.items()
        }
        for name in (*self._nodes, "input"):
            if node := self._node_called(name, draft):
                found[name] = Read(f"{name}?", "node", node, self._output_of(node))
        if draft.previous is None and len(self._declared or ()) == 1:
            found.setdefault("input", next(iter(found.values())))
        return found


def _names_in_guards(draft: Draft) -> Iterator[str]:
    for modifier in draft.part.modifiers:
        if isinstance(modifier, If) and isinstance(modifier.condition, Condition):
            yield from modifier.condition.expression.variables


def _give_inputs(draft: Draft, declared: Sequence[Input]) -> None:
    """Have a node with none before it take the declared inputs, and not the run's whole input."""
    names = [given.name for given in declared]
    for want in [want for want in draft.wants if want.how == "piped"]:
        if want.target in names or len(names) == 1:
            want.how, want.target = "name", want.target if want.target in names else names[0]
        elif not draft.thinks:
            want.how = "name"
        else:
            draft.wants.remove(want)
            taken = {other.target for other in draft.wants}
            for name in (name for name in names if name not in taken):
                param = Param(as_identifier(name), Any, want.param.source)
                draft.wants.append(Want(param, name, "name"))
