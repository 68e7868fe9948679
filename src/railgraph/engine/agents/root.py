"""An agent as a graph of its own, whose state is the agent's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from langchain_core.messages import HumanMessage
from langgraph.errors import GraphInterrupt
from langgraph.graph import START
from langgraph.types import Command

from railgraph.core.errors import InputError, reason_of
from railgraph.engine.agents.compiled import AgentBuilder, CompiledGraph
from railgraph.engine.agents.crews import Crew, Nest
from railgraph.engine.agents.fields import Fields, State, as_messages, as_todos
from railgraph.engine.agents.handing import task_text, with_arguments
from railgraph.engine.agents.sessions import fresh_state
from railgraph.engine.agents.steps import work_through
from railgraph.engine.calls import blamed
from railgraph.engine.forks.anchors import anchored
from railgraph.engine.frames import Frame
from railgraph.engine.intake import FLOW, Intake
from railgraph.engine.nodes import GraphNode, reported
from railgraph.engine.runs import Site
from railgraph.ir.agents import KEPT, Agent
from railgraph.ir.steps import Delegate, Program

if TYPE_CHECKING:
    from railgraph.engine.builder import Shop

MOST_MODEL_CALLS = 1_000
"""Of a whole hierarchy, unless `max_model_calls` says otherwise."""


def build(program: Program, shop: Shop, nest: Nest) -> AgentBuilder:
    crew = Crew(_agent_of(program), shop.at(program.name), nest)
    whole = Fields({**crew.agent.fields, FLOW: Any}).schema
    graph = AgentBuilder(whole, output_schema=crew.fields.schema)
    graph.subgraphs, graph.makes, graph.topology = {}, CompiledGraph, crew.graph
    node: Any = _Root(crew)
    graph.add_node(program.name, node)
    graph.add_edge(START, program.name)
    return graph


def _agent_of(program: Program) -> Agent:
    body = program.steps[0].body
    assert isinstance(body, Delegate)
    return body.agent


class AgentIntake(Intake):
    """Takes a task, messages, or any fields of the state."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.keys = {name: name for name in self.keys}
        self._agent = _agent_of(program)

    def check(self, given: object, *, shared: bool = False) -> State:
        named = dict(self._by_name({"task": given} if isinstance(given, str) else given, shared))
        try:
            messages = as_messages(named.pop("messages", None) or [])
            todos = as_todos(named.pop("todos", None) or {})
        except (ValueError, TypeError, KeyError, NotImplementedError) as error:
            problem = reason_of(error).partition("\n")[0]
            raise InputError(f"the input does not fit `{self._program.name}`: {problem}") from None
        asked = [str(one.text) for one in messages if isinstance(one, HumanMessage)]
        if named.get("stop_reason"):  # an earlier result, with a new task or a message added
            is_added = bool(messages) and isinstance(messages[-1], HumanMessage)
            is_old = is_added and any(one.startswith(str(named.get("task"))) for one in asked[:-1])
            stale = fresh_state() if is_old else ("report",)
            named = {name: value for name, value in named.items() if name not in stale}
            asked, todos = asked[-1:] * is_added, {} if all(todos.values()) else todos
        values = super().check({k: v for k, v in named.items() if k not in KEPT}, shared=shared)
        last = "".join(asked[-1:])
        own = self._agent.args_schema.model_fields
        if any(name in own and name not in fresh_state() for name in values):
            values = with_arguments(self._agent, {**values, "task": values.get("task") or last})
        said = {name: values[name] for name in ("task", "task_scope", *own) if name in values}
        if (text := task_text(said)) and text not in asked:
            messages += as_messages(HumanMessage(text))
        optional = ((name, field) for name, field in own.items() if not field.is_required())
        defaults = {name: field.get_default(call_default_factory=True) for name, field in optional}
        task = values.get("task") or last
        return {**defaults, **values, "messages": messages, "todos": todos, "task": task}

    def state(self, values: Mapping[str, Any]) -> State:
        return {**fresh_state(), **values, FLOW: None}


class _Root(GraphNode):
    """An agent that stops short writes its state, and is due again when the run is resumed."""

    def __init__(self, crew: Crew) -> None:
        self.name, self._crew = crew.agent.name, crew

    async def update(self, frame: Frame, base: Site, state: State) -> Any:
        crew, run = self._crew, base.run
        if run.shortfall:
            raise GraphInterrupt(())
        place = state.get(FLOW) or base.place
        site = replace(base, place=place, is_quiet=not crew.agent.is_shown).at(crew.agent.name)
        with blamed(site):
            given = site.recall("input") if state.get(FLOW) else state
        given = {name: value for name, value in given.items() if name != FLOW}
        with reported(site) as finished:
            ending = await work_through(crew, await anchored(site, crew.agent.name), given)
            if ending.shortfall is None:
                finished(ending.state["report"])
            else:
                site.emit("node_failed", text=ending.shortfall.reason, seconds=0.0)
        frame.values |= ending.state
        update = crew.fields.setting(state, ending.state)
        if ending.shortfall is None:
            return {**update, FLOW: None}
        run.shortfall = ending.state["stop_detail"]
        run.pending.clear()  # they are asked again if it goes on
        if not frame.is_saved or run.namespace:  # the graph around it goes on
            return update
        with blamed(site):
            await site.keep("input", given)
        return Command(update={**update, FLOW: place}, goto=crew.agent.name)
