"""An agent as a step of a pipeline: it takes a task, and gives a report of the declared type."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from railgraph.core.contracts import Contract, checked
from railgraph.core.hints import Namespace
from railgraph.core.values import as_text, isolated
from railgraph.engine.agents.code import answerable
from railgraph.engine.agents.crews import Crew
from railgraph.engine.agents.fields import as_todos
from railgraph.engine.agents.handing import briefed, with_arguments
from railgraph.engine.agents.sessions import Ending, work_on
from railgraph.engine.calls import Values, Work
from railgraph.engine.runs import Site
from railgraph.ir.steps import Delegate


async def work_through(crew: Crew, site: Site, given: Values) -> Ending:
    """No token is spent on a hierarchy in which some agent would turn out to have no model."""
    with answerable(site):
        for one in crew.crews():
            if one.agent.talk is not None and one.agent.talk.reasoning is None:
                one.model(site)
    site = site if crew.agent.is_shown else replace(site, is_quiet=True)
    return await work_on(crew, site, given, is_top=True)


def agent_work(body: Delegate, crew: Crew, resources: frozenset[str], names: Namespace) -> Work:
    output = Contract(body.output, names)
    taken = [one.name for one in body.params if one.name not in resources]

    async def work(site: Site, values: Values) -> Any:
        with answerable(site):
            given = {name: isolated(values[name]) for name in taken if name in values}
            forms = {"task": as_text, "todos": as_todos}
            given |= {name: forms[name](given[name]) for name in forms.keys() & given.keys()}
            ending = await work_through(
                crew, site, briefed(site, with_arguments(crew.agent, given))
            )
            if ending.shortfall is not None:
                raise ending.shortfall
            return checked(ending.state["report"], output, "it")

    return work
