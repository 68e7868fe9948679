"""A program as text, and as a Mermaid flowchart."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from railgraph.core.hints import show
from railgraph.ir.agents import Agent
from railgraph.ir.diagram import Box, Diagram, diagram_of
from railgraph.ir.diagram_boxes import approval_of, condition
from railgraph.ir.flow.blocks import Loop, calls_in
from railgraph.ir.machines import Intents, Machine, Rules, Stage, Transition, shown
from railgraph.ir.phrases import describe, describe_tool, model_name, passed
from railgraph.ir.steps import Delegate, Nested, Program, Script, Step, core_of, layers


def to_text(program: Program) -> str:
    return "\n".join(_lines(program))


def to_mermaid(program: Program) -> str:
    return "\n".join(["flowchart TD", *_chart(diagram_of(program), None, "    ")])


def _lines(program: Program) -> Iterator[str]:
    if program.state is not None and isinstance(core := program.steps[0].body, Delegate):
        yield f"agent {program.name}"
        yield from (f"  {line}" for line in _agent(core.agent))
        return
    if program.machine is not None:
        yield from _machine(program, program.machine)
        return
    yield f"pipeline {program.name}"
    for kind, given in (("input", program.inputs), ("context", program.context)):
        for one in given:
            yield f"  {kind} {one.name}: {show(one.hint)}{'' if one.required else ' (optional)'}"
    outline = program.flow.outline if program.flow else [(0, step) for step in program.steps]
    for depth, entry in outline:
        yield from (f"{'  ' * (depth + 1)}{line}" for line in _entry(entry))


def _machine(program: Program, machine: Machine) -> Iterator[str]:
    yield f"machine {program.name} over {show(machine.state)}, from {machine.entry}"
    for stage in machine.stages.values():
        yield f"  {stage.name}"
        yield from (f"    {line}" for line in _stage(program, stage))
        for way in stage.transitions.values():
            label = _way(stage, way)
            yield f"    -> {shown(way.target)}{f' ({label})' if label else ''}"
    yield from (f"  axiom {name}" for name in machine.axioms)
    yield from (f"  proved: {claim}" for claim in machine.claims)


def _stage(program: Program, stage: Stage) -> Iterator[str]:
    if isinstance(router := stage.router, Intents):
        asks = f"; in doubt, model {model_name(router.model)}" if stage.asks_model else ""
        yield f"routes by what {router.field} says{asks}"
    elif router is not None:
        yield "routes by rules"
    for step in (step for step in program.steps if step.name == stage.name):
        yield from ["handler"] if stage.kind == "handler" else _doings(step)
        yield f"writes {', '.join(stage.writes) or 'nothing'}"
        yield from _inside(step)


def _way(stage: Stage, way: Transition) -> str:
    facts, router = [], stage.router
    if isinstance(router, Rules):
        facts += [f"rule {n}" for n, (_, to) in enumerate(router.tests, 1) if to == way.target]
        facts += ["default"] * (router.default == way.target)
    elif router is not None and router.fallback == way.target:
        facts.append("fallback")
    facts += [f"guard {condition(way.guard)}"] if way.guard else []
    return ", ".join(facts + [approval_of(way)] * bool(way.approval))


def _entry(entry: str | Loop | Step) -> Iterator[str]:
    if not isinstance(entry, Step):
        yield entry if isinstance(entry, str) else _loop(entry)
        return
    taken = dict.fromkeys([*(read.key for read in entry.reads), *entry.after])
    yield f"{entry.name}({', '.join(taken)}) -> {show(entry.output)}"
    yield from (f"  {line}" for line in _doings(entry))
    yield from _inside(entry)


def _inside(step: Step) -> Iterator[str]:
    if isinstance(core := core_of(step.body), Nested):
        yield from (f"  {line}" for line in itertools.islice(_lines(core.program), 1, None))
    elif isinstance(core, Delegate):
        yield from (f"  {line}" for line in _agent(core.agent))


def _agent(agent: Agent) -> Iterator[str]:
    yield f"nodes {', '.join(agent.nodes)}"
    yield from _talk(agent)
    for member in agent.members:
        is_agent = isinstance(member.work, Agent)
        yield f"{member.role} {'agent' if is_agent else 'pipeline'} {member.name}{passed(member)}"
        work = member.work
        inner = _agent(work) if isinstance(work, Agent) else itertools.islice(_lines(work), 1, None)
        yield from (f"  {line}" for line in inner)


def _talk(agent: Agent) -> Iterator[str]:
    if (talk := agent.talk) is None:
        return
    turns = f", at most {agent.max_iterations} iterations" if agent.max_iterations else ""
    yield f"model {model_name(talk.model or 'of the run')}{turns}"
    own = (talk.finish, *talk.todo_tools)
    tools = (
        t.name if t.name in own else describe_tool(t)
        for t in talk.tools
        if t.name not in talk.members
    )
    yield f"tools {', '.join(tools)}"


def _loop(loop: Loop) -> str:
    if not calls_in(loop.blocks):
        return loop.text
    how = f"in sequence: {loop.plan}" if isinstance(loop.plan, str) else "in parallel"
    return f"{loop.text}, {how}"


def _doings(step: Step) -> list[str]:
    *outer, core = (describe(layer) for layer in layers(step.body))
    notes = ["pure"] * (isinstance(core_of(step.body), Script) and step.effect == "none")
    notes += [] if step.cache is None else ["cached" if step.cache else "never cached"]
    return [*outer, ", ".join([core, *notes])]


def _chart(diagram: Diagram, group: int | None, indent: str) -> Iterator[str]:
    groups = {box.within for box in diagram.boxes}
    for place, box in enumerate(diagram.boxes):
        if box.within != group:
            continue
        lines = [*map(_escaped, _said(box))]
        if place in groups:
            yield f'{indent}subgraph n{place}["{", ".join(lines)}"]'
            yield from _chart(diagram, place, f"{indent}    ")
            yield f"{indent}end"
        else:
            text = f'["{"<br>".join(lines)}"]'
            yield f"{indent}n{place}{text if box.is_step else f'({text})'}"
    for edge in diagram.edges:
        if diagram.boxes[edge.start].within == group:
            label = _escaped(edge.said)
            arrow = f'-. "{label}" .->' if edge.terms else f'-- "{label}" -->' if label else "-->"
            yield f"{indent}n{edge.start} {arrow} n{edge.end}"


def _said(box: Box) -> list[str]:
    lines = [f"{box.name}: {box.gives}" if box.gives else box.name]
    lines += [mark.text for mark in box.marks]
    lines += [f"model {box.model}"] * bool(box.model)
    lines += [f"tools {', '.join(box.tools)}"] * bool(box.tools)
    return [*lines, *box.notes, *filter(None, [box.doing])]


def _escaped(text: str) -> str:
    return "".join(c if c.isalnum() or c in " _.,:()[]|-" else f"#{ord(c)};" for c in text)
