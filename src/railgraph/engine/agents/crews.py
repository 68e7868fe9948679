"""Makes an agent ready to run: its topology as a LangGraph graph, and the same for those below."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.config import get_config
from langgraph.graph import StateGraph

from railgraph.core.errors import ConfigError
from railgraph.engine.agents.code import answerable
from railgraph.engine.agents.fields import Fields, State
from railgraph.engine.calls import Work
from railgraph.engine.frames import Frame
from railgraph.engine.nodes import GraphNode
from railgraph.engine.runs import Site
from railgraph.ir.agents import Agent, Branch, Member
from railgraph.ir.steps import Program
from railgraph.models import clients
from railgraph.models.model import Model
from railgraph.tools import editing

if TYPE_CHECKING:
    from railgraph.engine.agents.sessions import Session
    from railgraph.engine.builder import Shop

Nest = Callable[[Program, "Shop"], Work]
"""Makes the work of a pipeline that is run from within a node."""


class Crew:
    """It holds nothing of any run."""

    def __init__(self, agent: Agent, shop: Shop, nest: Nest) -> None:
        self.agent, self.shop = agent, shop
        self.fields = Fields(agent.fields)
        self.members: dict[Member, Crew | Work] = {}
        for member in agent.members:
            own = replace(shop, models=shop.models.or_own(member.models))
            own = own.at(f"{member.role} {member.name}")
            work = member.work
            self.members[member] = (
                Crew(work, own, nest) if isinstance(work, Agent) else nest(work, own)
            )
        if agent.talk is not None:
            shop.editors.update(editing.editors(shop.within, agent.talk.tools))
        self.graph = self._topology().compile(False, name=agent.name)

    def crews(self) -> Iterator[Crew]:
        yield self
        for one in self.members.values():
            yield from one.crews() if isinstance(one, Crew) else ()

    def model(self, site: Site) -> Model:
        """Its own, or else that of the run's context, or else the default."""
        assert self.agent.talk is not None
        own: Any = self.agent.talk.model
        models, lent = self.shop.models, site.resources.get("model")
        if own is None and lent is None and models.problem(None):
            raise ConfigError(
                f"`{self.agent.name}` has no model: pass context=BaseContext(model=...), give it "
                "a `model` of its own, or set RAILGRAPH_MODEL"
            )
        model = models.borrow(lent) if own is None and lent is not None else models.connect(own)
        if not clients.can_call_tools(model.chat):
            raise ConfigError(
                f"`{self.agent.name}` needs tools, but `{model.name}` has no `bind_tools`"
            )
        return model

    def _topology(self) -> StateGraph[Any, Any, Any, Any]:
        agent, graph = self.agent, StateGraph[Any, Any, Any, Any](self.fields.schema)
        own = {one.source: one.targets for one in agent.branches if one.choose is None}
        for name in agent.nodes:
            onward = tuple(dict.fromkeys(own[name].values())) if name in own else None
            node: Any = _Visit(name, None)
            graph.add_node(name, node, destinations=onward)
        for starts, end in agent.edges:
            graph.add_edge(list(starts) if len(starts) > 1 else starts[0], end)
        for number, branch in enumerate(agent.branches):
            if branch.choose is not None:
                targets = [*dict.fromkeys(branch.targets.values())]
                node = _Visit(f"way {number}", branch)
                graph.add_conditional_edges(branch.source, node, targets)
        return graph


class _Visit(GraphNode):
    """A node of a topology, or a branch. LangGraph's step tells its visits apart."""

    def __init__(self, name: str, branch: Branch | None) -> None:
        self.name, self._branch = name, branch

    async def ainvoke(self, input: State, config: RunnableConfig | None = None, **_: Any) -> State:
        token = var_child_runnable_config.set(config)
        try:
            return await super().ainvoke(input, config)
        finally:
            var_child_runnable_config.reset(token)

    async def update(self, frame: Frame, base: Site, state: State) -> Any:
        assert self.name is not None
        about, session = get_config()["metadata"], cast("Session", frame.flow)
        order = (about["langgraph_step"], *(f"{part:>9}" for part in about["langgraph_path"][:2]))
        site = base.at(mark=(self.name, *order))
        with answerable(site):
            site.check_running()
            if self._branch is not None:
                return await session.choose(self._branch, site, state)
            return await session.visit(self.name, site, order, state)
