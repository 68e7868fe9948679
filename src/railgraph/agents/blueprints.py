"""An agent as it was when it was compiled, and its forms as a program and as a node."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any

from railgraph.agents.base import BaseGraph
from railgraph.agents.lowering import Lowering
from railgraph.agents.topology import DRAWING, Topology
from railgraph.core.contracts import brief
from railgraph.core.diagnostics import Diagnostic
from railgraph.core.errors import ConfigError
from railgraph.core.hints import Hint
from railgraph.core.names import listed
from railgraph.core.source import Source
from railgraph.ir import agents as ir
from railgraph.ir.resources import Resources
from railgraph.ir.steps import NO_DEFAULT, Delegate, Effect, Input, Param, Program, Step
from railgraph.pipeline.drafts import Draft, Want
from railgraph.pipeline.parts import Home, Part

_LISTS = ("compiled_subgraphs", "compiled_subgraphs_front", "compiled_subgraphs_back")
_OPTIONS = ("model", "message_system", "message_reasoning", "max_iterations", "subagent_policy")
_MAX_DEPTH, _DEEPEST = 8, 20


class Blueprint:
    """Its methods are those of `agent`. Its options are read from `options`, which is a copy."""

    def __init__(
        self,
        agent: BaseGraph,
        lists: Sequence[Sequence[object] | None],
        *,
        is_root: bool = True,
        max_depth: int | None = None,
        options: tuple[str, ...] = (),
    ) -> None:
        if max_depth is None:  # for a child, its root will decide
            max_depth = _MAX_DEPTH if is_root else _DEEPEST
        if type(max_depth) is not int or not 1 <= max_depth <= _DEEPEST:
            raise ConfigError(f"max_depth= is from 1 to {_DEEPEST} levels, not {max_depth!r}")
        self.agent, self.options = agent, copy.copy(agent)
        self.is_root, self.max_depth, self.root_options = is_root, max_depth, options
        self._source = agent._source
        self.tools = _listed("tools", getattr(agent, "tools", None))
        self.children, front, back = (
            (*_listed(name, getattr(agent, name, None)), *_listed(name, given))
            for name, given in zip(_LISTS, lists, strict=True)
        )
        self.topology = Topology(front, back)
        token, before = DRAWING.set(self.topology), _settled(agent)
        try:
            agent.build_topology()
        finally:
            DRAWING.reset(token)
        if changed := [name for name, now in _settled(agent).items() if now != before[name]]:
            raise ConfigError(
                f"the `build_topology` of `{agent.name}` changed {listed(changed)}, which is too "
                "late; do that on the class, or in `__init__`"
            )

    def _as_lowerable(self) -> Blueprint:
        return self

    def _lower(self, resources: Resources | None) -> tuple[Program, list[Diagnostic]]:
        # What a child names by a string, such as a tier, may be given only to its root.
        lowering = Lowering(resources, [], self.max_depth, is_whole=self.is_root)
        finish = "finish_task" if self.is_root else "report_to_supervisor"
        agent = lowering.agent(self, finish, str)
        state = {name: ir.without_reducer(hint) for name, hint in agent.fields.items()}
        at, names = self._source, agent.names
        inputs = tuple(Input(name, hint, False, at, names) for name, hint in state.items())
        step = Step(agent.name, Delegate(agent, (), Any), (), (), _effect_of(agent), at, names)
        context = tuple(lowering.context.values())
        return Program(agent.name, inputs, context, (step,), at, state=state), lowering.problems

    def _as_node(
        self, base: object, name: str | None, inputs: Hint, outputs: Hint, frame: FrameType | None
    ) -> AgentNode:
        at, home = self._source, self.agent._home
        if frame is not None:
            at, own = Source.of_frame(frame), Home.of_frame(frame)
            home = Home(own.module, {**home.names, **own.names})
        node = AgentNode(name or self.options.name, at, home)
        node._typed, node._agent = _Typed(self, inputs, outputs, is_bare=frame is None), base
        return node


@dataclass(frozen=True, slots=True)
class _Typed:
    blueprint: Blueprint
    inputs: Hint
    outputs: Hint
    is_bare: bool
    """The agent was listed as it is, and not through `as_node`."""


class AgentNode(Part[Any]):
    """Its task is the output of the node before it. Its other arguments are found by name."""

    _typed: _Typed
    _agent: object

    def _asked_for(self, output: object) -> AgentNode:
        if not self._typed.is_bare:
            return self
        node = copy.copy(self)
        node._typed = replace(self._typed, outputs=output)
        return node

    def _draft(self, draft: Draft) -> None:
        typed, scope, at = self._typed, draft.scope, self._source
        blueprint = typed.blueprint
        lowering = Lowering(scope.resources, scope.problems, blueprint.max_depth, is_whole=True)
        lowering.check_has_no_options(blueprint, at)
        agent = lowering.agent(blueprint, "finish_task", typed.outputs, names=scope.names)
        schema, policy = blueprint.options.args_schema, blueprint.options.subagent_policy
        for name, field in getattr(schema, "model_fields", {}).items():
            hint = typed.inputs if name == "task" else field.annotation
            default = NO_DEFAULT if field.is_required() else ...
            how: Any = "piped" if name == "task" else "flow"
            draft.wants.append(Want(Param(name, hint, at, default), name, how))
        for name in getattr(policy, "pass_down", ()):
            if name in agent.fields and all(want.target != name for want in draft.wants):
                param = Param(name, ir.without_reducer(agent.fields[name]), at)
                draft.wants.append(Want(param, name, "name", names=agent.names))
        for one in lowering.context.values():
            param = Param(f"context.{one.name}", one.hint, at, NO_DEFAULT if one.required else ...)
            draft.wants.append(Want(param, one.name, "context", names=one.names))
        draft.output, draft.effect = typed.outputs, _effect_of(agent)
        agent = replace(agent, name=self.name)
        draft.build = lambda wants: Delegate(agent, tuple(w.param for w in wants), typed.outputs)


def _listed(option: str, given: object) -> tuple[object, ...]:
    if not isinstance(given, list | tuple | None):
        raise ConfigError(f"{option}= is a list, even of one; it cannot be {brief(given)}")
    return tuple(given or ())


def _settled(agent: BaseGraph) -> dict[str, object]:
    lists = {name: [*map(id, getattr(agent, name, None) or ())] for name in ("tools", *_LISTS)}
    return {name: vars(agent).get(name) for name in _OPTIONS} | lists


def _effect_of(top: ir.Agent) -> Effect:
    """Nobody has looked at what its own code does, so that counts as a write."""
    for agent in ir.agents_in(top):
        talk = agent.talk
        own = [agent.entry, agent.exit, *agent.nodes.values()]
        own += [talk.reasoning, talk.handle_call] if talk else []
        has_code = any(isinstance(one, ir.Code) for one in own)
        if has_code or (talk and any(tool.writes for tool in talk.tools)):
            return "write"
    steps = (step for program in ir.pipelines_of(top) for step in program.steps)
    return "read" if all(step.effect in ("none", "read") for step in steps) else "write"
