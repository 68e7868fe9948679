"""What a diagram says of one step, one node of a machine, or one agent."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import replace

from railgraph.core.hints import show
from railgraph.core.source import Source
from railgraph.ir.agents import Agent, Code, Talk
from railgraph.ir.contents import names_interrupt
from railgraph.ir.diagram_data import Box, Mark, Modifier
from railgraph.ir.flow.syntax import text_of
from railgraph.ir.machines import Intents, Rules, Stage, Transition, name_of
from railgraph.ir.phrases import describe, describe_tool, model_name, variants
from railgraph.ir.steps import (
    Effect,
    Ensemble,
    FanOut,
    Function,
    Guard,
    Nested,
    Repeat,
    Review,
    Script,
    Step,
    Think,
    layers,
)
from railgraph.tools.specs import ToolSpec

_MODIFIERS: dict[type, Modifier] = {
    FanOut: "each",
    Ensemble: "ensemble",
    Repeat: "repeat",
    Guard: "if",
    Review: "pause",
}
_MOST_TOOLS = 24


def step_box(step: Step, name: str, key: str) -> Box:
    """Of a step that is an agent, `agent_box` adds the rest."""
    box = Box(name, key, gives=show(step.output), effect=step.effect)
    *outer, core = layers(step.body)
    marks, models = [], []
    for layer in outer:
        text = describe(layer, _function)
        if isinstance(layer, Ensemble) and isinstance(layer.merge, Think):
            models.append(_model(layer.merge.model))
            text = f"{variants(layer)}, merged by model {models[-1]}"
        marks.append(Mark(_MODIFIERS[type(layer)], text))
    if isinstance(core, Think):
        models.insert(0, _model(core.model))
        marks += _approvals(core.tools)
        box = replace(box, kind="model", tools=_tools(core.tools))
    elif isinstance(core, Nested):
        box = replace(box, kind="pipeline", effect="none")  # its steps show their own
    elif isinstance(core, Script):
        marks += _interrupts(core.call)
    notes = ("cached",) if step.cache else ()
    return replace(box, model=models[0] if models else "", marks=tuple(marks), notes=notes)


def router_box(stage: Stage, key: str) -> Box:
    if not isinstance(router := stage.router, Intents):
        return Box(stage.name, key, "router", notes=("the first rule that holds",))
    note = f"by what {router.field} says" + "; asks the model in doubt" * stage.asks_model
    model = _model(router.model) if stage.asks_model else ""
    return Box(stage.name, key, "router", model=model, notes=(note,))


def when_taken(stage: Stage, way: Transition) -> str:
    if isinstance(router := stage.router, Rules):
        number = "{}. " if len(router.tests) > 1 else ""
        found = [
            number.format(place) + condition(test)
            for place, (test, target) in enumerate(router.tests, 1)
            if target == way.target
        ]
        return "; ".join(found + ["default"] * (router.default == way.target))
    if router is None:
        return ""
    return "fallback" if router.fallback == way.target else "best match"


def approval_of(way: Transition) -> str:
    if way.approval is None:
        return ""
    is_always = getattr(way.approval, "__module__", "") == "railgraph.machine.lowering"
    return "approval" if is_always else f"approval if {condition(way.approval)}"


def agent_box(agent: Agent, box: Box, *, is_group: bool) -> Box:
    """A group leaves its model and its tools to the nodes that use them."""
    talk, limit = agent.talk, agent.max_iterations
    notes = [*box.notes, *[f"at most {limit} iterations"] * bool(limit and talk)]
    notes += ["keeps a to-do list"] if talk and talk.todo_tools else []
    own = [agent.entry, agent.exit, *(() if is_group else agent.nodes.values())]
    own += [talk.reasoning, talk.handle_call] if talk else []
    code = [one.call for one in own if isinstance(one, Code)]
    effect: Effect = "unknown" if code else "none"
    marks = (*box.marks, *_interrupts(*code))
    box = replace(box, kind="agent" if talk or is_group else "code")
    box = replace(box, effect=effect, marks=marks, notes=tuple(notes))
    if talk is None or is_group:
        return box
    return with_tools(replace(box, model=model_of(talk)), talk)


def code_box(code: Code, name: str, key: str) -> Box:
    return Box(name, key, effect="unknown", marks=_interrupts(code.call))


def model_of(talk: Talk) -> str:
    return _model(talk.model or "of the run")


def with_tools(box: Box, talk: Talk) -> Box:
    built_in = {talk.finish, *talk.todo_tools, *talk.members}
    tools = [tool for tool in talk.tools if tool.name not in built_in]
    effect = box.effect
    if any(tool.writes for tool in tools):
        effect = "write"
    elif any(tool.catalogue and tool.catalogue.may_pause for tool in tools):
        effect = "unknown"  # what it will find is not known yet; one that cannot pause only reads
    elif tools and effect == "none":
        effect = "read"
    marks = (*box.marks, *_approvals(talk.tools))
    return replace(box, tools=_tools(tools), effect=effect, marks=marks)


def condition(test: object, name: str = "") -> str:
    """A function's name, or what a lambda computes."""
    name = name or name_of(test)
    source, code = Source.of_function(test), getattr(test, "__code__", None)
    if name != "<lambda>" or source is None or code is None:
        return name
    # Of the lambdas on its line, it is the innermost that holds all its instructions.
    spots = [(line, start) for line, _, start, end in code.co_positions() if line and end]
    found = [one for one in source.lambdas() if all(_holds(one, spot) for spot in spots)]
    return text_of(found[-1].body) if found and (spots or len(found) == 1) else name


def _holds(node: ast.Lambda, spot: tuple[int, int | None]) -> bool:
    body, at = node.body, (spot[0], spot[1] or 0)
    return (body.lineno, body.col_offset) <= at < (body.end_lineno or 0, body.end_col_offset or 0)


def _function(function: Function) -> str:
    return condition(function.call, function.name)


def _model(model: object) -> str:
    """The folder of a local model is a path of the machine that ran it."""
    name = model_name("default" if model is None else model)
    return re.sub(r"^local:(?:[/~.\\]|\w:).*?([^/\\]+)[/\\]*$", r"local:\1", name)


def _tools(tools: Sequence[ToolSpec]) -> tuple[str, ...]:
    rest = len(tools) - _MOST_TOOLS
    return (*map(describe_tool, tools[:_MOST_TOOLS]), *[f"and {rest} more"] * (rest > 0))


def _approvals(tools: Sequence[ToolSpec]) -> list[Mark]:
    asking = [t.name for t in tools if (t.catalogue.may_pause if t.catalogue else t.approvals)]
    return [Mark("pause", f"may ask before {', '.join(asking)}")] if asking else []


def _interrupts(*functions: object) -> tuple[Mark, ...]:
    return (Mark("pause", "may ask a person"),) * any(map(names_interrupt, functions))
