"""A program as text, and as a Mermaid flowchart."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import assert_never

from railgraph.core.hints import show
from railgraph.ir.agents import Agent, Member
from railgraph.ir.flow.blocks import ENTRY, OUTPUT, Flow, Loop, Next, calls_in
from railgraph.ir.flow.routes import START, routes, stop_at
from railgraph.ir.machines import END, Intents, Machine, Rules, Stage, Transition, name_of, shown
from railgraph.ir.steps import (
    Body,
    Delegate,
    Ensemble,
    FanOut,
    Function,
    Guard,
    Nested,
    Program,
    Repeat,
    Review,
    Script,
    Step,
    Think,
    core_of,
    layers,
)
from railgraph.tools.specs import ToolSpec


def to_text(program: Program) -> str:
    return "\n".join(_lines(program))


def to_mermaid(program: Program) -> str:
    return "\n".join(["flowchart TD", *_chart(program, itertools.count(), "    ")])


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
        asks = f"; in doubt, model {_model(router.model)}" if stage.asks_model else ""
        yield f"routes by what {router.field} says{asks}"
    elif router is not None:
        yield "routes by rules"
    for step in (step for step in program.steps if step.name == stage.name):
        yield from ["handler"] if stage.kind == "handler" else _doings(step)
        yield f"writes {', '.join(stage.writes) or 'nothing'}"


def _way(stage: Stage, way: Transition) -> str:
    facts, router = [], stage.router
    if isinstance(router, Rules):
        facts += [f"rule {n}" for n, (_, to) in enumerate(router.tests, 1) if to == way.target]
        facts += ["default"] * (router.default == way.target)
    elif router is not None and router.fallback == way.target:
        facts.append("fallback")
    facts += [f"guard {name_of(way.guard)}"] if way.guard else []
    return ", ".join(facts + ["approval"] * bool(way.approval))


def _entry(entry: str | Loop | Step) -> Iterator[str]:
    if not isinstance(entry, Step):
        yield entry if isinstance(entry, str) else _loop(entry)
        return
    taken = dict.fromkeys([*(read.key for read in entry.reads), *entry.after])
    yield f"{entry.name}({', '.join(taken)}) -> {show(entry.output)}"
    yield from (f"  {line}" for line in _doings(entry))
    if isinstance(core := core_of(entry.body), Nested):
        yield from (f"  {line}" for line in itertools.islice(_lines(core.program), 1, None))
    elif isinstance(core, Delegate):
        yield from (f"  {line}" for line in _agent(core.agent))


def _agent(agent: Agent) -> Iterator[str]:
    yield f"nodes {', '.join(agent.nodes)}"
    yield from _talk(agent)
    for member in agent.members:
        is_agent = isinstance(member.work, Agent)
        yield f"{member.role} {'agent' if is_agent else 'pipeline'} {member.name}{_passed(member)}"
        work = member.work
        inner = _agent(work) if isinstance(work, Agent) else itertools.islice(_lines(work), 1, None)
        yield from (f"  {line}" for line in inner)


def _talk(agent: Agent) -> Iterator[str]:
    if (talk := agent.talk) is None:
        return
    turns = f", at most {agent.max_iterations} iterations" if agent.max_iterations else ""
    yield f"model {_model(talk.model or 'of the run')}{turns}"
    own = (talk.finish, *talk.todo_tools)
    tools = (
        t.name if t.name in own else _tool(t) for t in talk.tools if t.name not in talk.members
    )
    yield f"tools {', '.join(tools)}"


def _passed(member: Member) -> str:
    if "messages" in member.down:
        return " (shares the state)"
    ways = {"takes": member.down.values(), "gives": member.up}
    said = "; ".join(f"{way} {', '.join(names)}" for way, names in ways.items() if names)
    return f" ({said})" if said else ""


def _model(model: object) -> str:
    return model if isinstance(model, str) else type(model).__name__


def _loop(loop: Loop) -> str:
    if not calls_in(loop.blocks):
        return loop.text
    how = f"in sequence: {loop.plan}" if isinstance(loop.plan, str) else "in parallel"
    return f"{loop.text}, {how}"


def _doings(step: Step) -> list[str]:
    *outer, core = (_describe(layer) for layer in layers(step.body))
    notes = ["pure"] * (isinstance(core_of(step.body), Script) and step.effect == "none")
    notes += [] if step.cache is None else ["cached" if step.cache else "never cached"]
    return [*outer, ", ".join([core, *notes])]


def _describe(body: Body) -> str:
    match body:
        case Script():
            return "scripted"
        case Think():
            named = _model(body.model or "default")
            prompt = f", prompt {body.prompt.label}" if body.prompt and body.prompt.label else ""
            tools = f", tools {', '.join(map(_tool, body.tools))}" if body.tools else ""
            return f"{body.mode}: model {named}{prompt}{tools}"
        case Nested():
            return "nested pipeline"
        case Delegate():
            return "agent class"
        case FanOut():
            key = body.key.name if isinstance(body.key, Function) else ".".join(body.key or ())
            keyed = f", keyed by {key}" if key else ""
            collected = ", failures collected" if body.collect else ""
            return f"for each {body.item.rstrip('.')} in {body.written}{keyed}{collected}"
        case Ensemble():
            merge = _describe(body.merge) if isinstance(body.merge, Think) else _name(body.merge)
            needed = f" (at least {body.needed})" if body.needed < body.count else ""
            return f"{body.count} variants{needed}, merged by {merge}"
        case Repeat():
            return f"repeated until {_name(body.until)}, at most {body.limit} times"
        case Guard():
            return f"only if {_name(body.condition)}"
        case Review():
            return "reviewed by a person" + (f" if {body.condition.name}" if body.condition else "")
        case _:
            assert_never(body)


def _tool(tool: ToolSpec) -> str:
    facts: list[str] = ["router" if tool.catalogue else tool.effect or "write"]
    facts += [] if tool.budget is None else [f"budget {tool.budget}"]
    facts += ["approval"] * bool(tool.approvals) + ["idempotent"] * tool.idempotent
    return f"{tool.name} ({', '.join(facts)})"


def _name(function: Function | None) -> str:
    return "?" if function is None else function.name


def _chart(program: Program, numbers: Iterator[int], indent: str) -> Iterator[str]:
    if program.machine:
        yield from _machine_chart(program, program.machine, numbers, indent)
        return
    if program.flow:
        yield from _flow_chart(program, program.flow, numbers, indent)
        return
    if program.state is not None and isinstance(agent := program.steps[0].body, Delegate):
        yield from _agent_chart(agent.agent, program.name, f"n{next(numbers)}", numbers, indent)
        return
    inputs = {one.name: f"n{next(numbers)}" for one in program.inputs}
    steps = {step.name: f"n{next(numbers)}" for step in program.steps}
    for one in program.inputs:
        yield f'{indent}{inputs[one.name]}(["{_escaped(f"{one.name}: {show(one.hint)}")}"])'
    for step in program.steps:
        lines = [f"{step.name}: {show(step.output)}", *_doings(step)]
        if isinstance(core := core_of(step.body), Nested):
            yield f'{indent}subgraph {steps[step.name]}["{_escaped(", ".join(lines[:-1]))}"]'
            yield from _chart(core.program, numbers, f"{indent}    ")
            yield f"{indent}end"
        elif isinstance(core, Delegate):
            title = ", ".join(lines[:-1])
            yield from _agent_chart(core.agent, title, steps[step.name], numbers, indent)
        else:
            yield f'{indent}{steps[step.name]}["{"<br>".join(map(_escaped, lines))}"]'
    for step in program.steps:
        taken = [inputs[read.key] for read in step.reads if read.origin == "input"]
        for start in dict.fromkeys([*taken, *(steps[name] for name in step.after)]):
            yield f"{indent}{start} --> {steps[step.name]}"


def _machine_chart(
    program: Program, machine: Machine, numbers: Iterator[int], indent: str
) -> Iterator[str]:
    first = f"n{next(numbers)}"
    marks = {name: f"n{next(numbers)}" for name in (*machine.stages, END)}
    yield f'{indent}{first}(["{_escaped(show(machine.state))}"]) --> {marks[machine.entry]}'
    yield f'{indent}{marks[END]}(["END"])'
    for name, stage in machine.stages.items():
        text = "<br>".join(map(_escaped, [name, *_stage(program, stage)]))
        yield f'{indent}{marks[name]}["{text}"]'
        for way in stage.transitions.values():
            arrow = f'-. "{_escaped(label)}" .->' if (label := _way(stage, way)) else "-->"
            yield f"{indent}{marks[name]} {arrow} {marks[way.target]}"


def _agent_chart(
    agent: Agent, title: str, mark: str, numbers: Iterator[int], indent: str
) -> Iterator[str]:
    """Who works for whom."""
    yield f'{indent}{mark}["{"<br>".join(map(_escaped, [title, *_talk(agent)]))}"]'
    for member in agent.members:
        below = f"n{next(numbers)}"
        if isinstance(member.work, Agent):
            yield from _agent_chart(member.work, member.name, below, numbers, indent)
        else:
            yield f'{indent}subgraph {below}["{_escaped(member.name)}"]'
            yield from _chart(member.work, numbers, f"{indent}    ")
            yield f"{indent}end"
        yield f'{indent}{mark} -. "{_escaped(member.role + _passed(member))}" .-> {below}'


def _flow_chart(program: Program, flow: Flow, numbers: Iterator[int], indent: str) -> Iterator[str]:
    ways = routes(flow)
    marks = {name: f"n{next(numbers)}" for name in ways}
    texts = {ENTRY: [ENTRY], OUTPUT: [f"{OUTPUT}: {show(flow.outputs[OUTPUT])}"]}
    for block in flow.blocks:
        if (name := stop_at(block)) and name not in texts:
            loop = block.end.loop if isinstance(block.end, Next) else None
            texts[name] = [_loop(loop)] if loop else []
            for site in dict.fromkeys(c.site for c in calls_in(loop.blocks if loop else [block])):
                texts[name] += [f"{site.label}: {show(site.step.output)}", *_doings(site.step)]
    given = ", ".join(f"{one.name}: {show(one.hint)}" for one in program.inputs)
    yield f'{indent}{marks[START]}(["{_escaped(given or "start")}"])'
    for name in [*ways][1:]:
        yield f'{indent}{marks[name]}["{"<br>".join(map(_escaped, texts[name]))}"]'
    for name, onward in ways.items():
        for to, label in onward.items():
            arrow = f'-. "{_escaped(label)}" .->' if label else "-->"
            yield f"{indent}{marks[name]} {arrow} {marks[to]}"


def _escaped(text: str) -> str:
    return "".join(c if c.isalnum() or c in " _.,:()[]|-" else f"#{ord(c)};" for c in text)
