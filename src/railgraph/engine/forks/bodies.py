"""Finds in a program what a stored step was an instance of."""

from __future__ import annotations

from collections.abc import Sequence

from railgraph.core.contracts import Contract
from railgraph.ir import steps as ir
from railgraph.ir.agents import Agent
from railgraph.ir.flow.blocks import calls_in
from railgraph.runs.history import Step

Holder = ir.Program | Agent | ir.Step


def program_in(program: ir.Program, labels: Sequence[str]) -> ir.Program | None:
    """The one that runs within the box with these labels."""
    inside = _inside(_at(program, labels))
    return inside if isinstance(inside, ir.Program) else None


def contract_of(program: ir.Program, step: Step) -> Contract | None:
    """That of the output of a node, or of a part of one."""
    found = _at(program, step.labels)
    if isinstance(found, ir.Program):
        names = found.steps[-1].names if found.steps else {}
        return Contract([*found.outputs.values()][-1], names)
    if not isinstance(found, ir.Step):
        return None
    depth, node = 0, step
    while node.kind == "part" and node.parent is not None:
        depth, node = depth + 1, node.parent
    repeated = (ir.FanOut, ir.Ensemble, ir.Repeat)
    inner = [layer.body for layer in ir.layers(found.body) if isinstance(layer, repeated)]
    return Contract([found.body, *inner][depth].output, found.names)


def is_built_in(program: ir.Program, step: Step) -> bool:
    """Whether it is a call that an agent deals with itself, whatever it is told of the result."""
    agent = _inside(_at(program, step.labels)) if step.kind == "tool" else None
    talk = agent.talk if isinstance(agent, Agent) else None
    return talk is not None and step.name in (talk.finish, *talk.todo_tools)


def _at(program: ir.Program, labels: Sequence[str]) -> Holder | None:
    found: Holder | None = program
    for label in labels:
        around = _inside(found)
        if isinstance(around, Agent):
            found = next((one.work for one in around.members if one.name == label), None)
        elif around is not None and around.flow is not None:
            sites = (call.site for call in calls_in(around.flow.blocks))
            found = next((site.step for site in sites if site.label == label), None)
        elif around is not None:
            found = next((one for one in around.steps if one.name == label), None)
        else:
            return None
    return found


def _inside(found: Holder | None) -> ir.Program | Agent | None:
    if not isinstance(found, ir.Step):
        return found
    core = ir.core_of(found.body)
    if isinstance(core, ir.Delegate):
        return core.agent
    return core.program if isinstance(core, ir.Nested) else None
