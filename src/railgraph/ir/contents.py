"""What a program holds at any depth: programs, agents, models, and ways to pause."""

from __future__ import annotations

import inspect
from collections.abc import Iterator

from railgraph.core.hints import innermost
from railgraph.core.libraries import is_users
from railgraph.ir.agents import Agent, agents_in, pipelines_of
from railgraph.ir.machines import Intents
from railgraph.ir.steps import (
    Delegate,
    Ensemble,
    Nested,
    Program,
    Review,
    Script,
    Think,
    core_of,
    layers,
)


def programs_in(program: Program) -> Iterator[Program]:
    """A program and those that are nested in it."""
    yield program
    for step in program.steps:
        if isinstance(core := core_of(step.body), Nested):
            yield from programs_in(core.program)
        for inner in pipelines_of(core.agent) if isinstance(core, Delegate) else ():
            yield from programs_in(inner)


def agents_of(program: Program) -> Iterator[Agent]:
    """Its agents, at any depth."""
    for step in (step for inner in programs_in(program) for step in inner.steps):
        if isinstance(core := core_of(step.body), Delegate):
            yield from agents_in(core.agent)


def models_in(program: Program) -> Iterator[object]:
    """What it says of the model wherever it asks one, at any depth."""
    for step in (step for inner in programs_in(program) for step in inner.steps):
        asking = (one.merge if isinstance(one, Ensemble) else one for one in layers(step.body))
        yield from (one.model for one in asking if isinstance(one, Think))
    yield from (agent.talk.model for agent in agents_of(program) if agent.talk)
    for stage in program.machine.stages.values() if program.machine else ():
        if isinstance(stage.router, Intents) and stage.asks_model:
            yield stage.router.model


def may_pause(program: Program) -> bool:
    """Whether it can ask a person. Any write can, because one that times out is in doubt."""
    programs = list(programs_in(program))
    bodies = [layer for one in programs for step in one.steps for layer in layers(step.body)]
    functions: list[object] = [body.call for body in bodies if isinstance(body, Script)]
    functions += [function for one in programs if one.flow for function in one.flow.functions]
    tools = [tool for body in bodies if isinstance(body, Think) for tool in body.tools]
    tools += [tool for agent in agents_of(program) if agent.talk for tool in agent.talk.tools]
    stages = program.machine.stages.values() if program.machine else ()
    return (
        any(isinstance(body, Review) for body in bodies)
        or any(way.approval for stage in stages for way in stage.transitions.values())
        or any(t.catalogue.may_pause if t.catalogue else t.approvals or t.writes for t in tools)
        or any(map(names_interrupt, functions))
    )


def names_interrupt(function: object) -> bool:
    """Whether it names `interrupt`, or a function of the user's that it names does."""
    pending, seen = [innermost(function)], set()
    while pending:
        code = getattr(held := pending.pop(), "__code__", None)
        if code is None or code in seen:
            continue
        seen.add(code)
        if "interrupt" in (code.co_name, *code.co_names, *code.co_freevars):
            return True
        named = map(getattr(held, "__globals__", {}).get, code.co_names)
        pending += (f for f in named if inspect.isfunction(f) and is_users(f.__code__.co_filename))
    return False
