"""Hands work to a child, a stage or a pipeline, and takes back what it may write."""

from __future__ import annotations

import functools
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from langchain_core.messages import HumanMessage
from langgraph.types import Overwrite
from pydantic import ValidationError

from railgraph.core.contracts import explain
from railgraph.core.errors import BudgetError, ConfigError, InputError, NodeError, ToolError
from railgraph.core.names import listed
from railgraph.core.spans import CALL
from railgraph.core.values import as_text, isolated
from railgraph.engine.agents.crews import Crew
from railgraph.engine.agents.fields import State, Writes, copy_of
from railgraph.engine.calls import Work, remembered
from railgraph.engine.nodes import reported
from railgraph.engine.runs import Site
from railgraph.engine.tracing.steps import traced
from railgraph.engine.wrappers import repeated
from railgraph.ir.agents import Agent, Member, agents_in
from railgraph.tools.specs import Returned

if TYPE_CHECKING:
    from railgraph.engine.agents.sessions import Ending

WorkOn = Callable[[Crew, Site, Mapping[str, Any]], Coroutine[Any, Any, "Ending"]]
_UNSAID = ("task", "task_iterations", "todos", "messages")


class Handing:
    """Serves one session."""

    def __init__(self, crew: Crew, work_on: WorkOn) -> None:
        self._crew, self._work_on = crew, work_on
        self._reports: dict[tuple[Any, ...], Any] = {}

    async def delegate(
        self, member: Member, site: Site, state: State, arguments: State, turn: int, index: int
    ) -> Returned:
        here = replace(
            _site_of(member, site, f"[{turn}.{index + 1}]"),
            span=CALL.get() if site.run.tracer else None,
        )
        try:
            value, writes = await self._hand(member, here, _down(member, state), arguments)
        except NodeError as error:
            cause = error.__cause__
            if isinstance(cause, ConfigError) or (isinstance(cause, BudgetError) and cause.limit):
                raise  # no model can mend these
            inside = ".".join(error.node.split(".")[here.node.count(".") :])
            said = f"`{inside}` failed, and gave no report: {error.reason}"
            raise ToolError(f"{said}{_effects(member, here)}") from error
        return Returned(value, None, writes=_keeping_todos(writes, state))

    def last_report(self, before: int) -> Any:
        """Of the stages that ran last, before this step of the topology."""
        earlier = sorted(order for order in [*self._reports] if order[0] < before)
        said = [self._reports[order] for order in earlier if order[0] == earlier[-1][0]]
        return said[0] if len(said) == 1 else "\n\n".join(map(as_text, said))

    async def stage(
        self, member: Member, site: Site, order: tuple[Any, ...], state: State
    ) -> Writes:
        """A report that no field takes is the next message, or after the work, the new report."""
        given, is_agent = _down(member, state), isinstance(member.work, Agent)
        is_back = member.role == "back"
        if isinstance(member.work, Agent) and "messages" not in given:
            given = {name: state.get(name, "") for name in ("task", "task_scope")} | given
            given["report"] = state.get("report") or ("" if is_back else self.last_report(order[0]))
        value, writes = await self._hand(member, _site_of(member, site), given, {})
        if not is_agent and member.up:
            return self._crew.fields.writes_of(
                member.name, {member.up[0]: value}, None, is_whole=False
            )
        if value is None or (isinstance(member.work, Agent) and member.work.talk is None):
            return writes
        writes = _keeping_todos(writes, state)
        if is_back:
            return [*writes, ("report", value)]
        self._reports[order] = value
        said = HumanMessage(f"{member.name} reports:\n{as_text(value)}", id=site.key("report"))
        return [*writes, ("messages", [said])]

    async def _hand(
        self, member: Member, site: Site, given: State, arguments: State
    ) -> tuple[Any, Writes]:
        worker = self._crew.members[member]
        with reported(site) as finished:
            if isinstance(worker, Crew):
                ending = await self._work_on(worker, site, briefed(site, arguments | given))
                if ending.shortfall is not None:
                    raise ending.shortfall
                value, writes = ending.state["report"], self._up(member, worker, ending)
            else:
                value, writes = await _pipeline(member.name, worker, site, arguments | given), []
            finished(value)
        return value, writes

    def _up(self, member: Member, child: Crew, ending: Ending) -> Writes:
        """A reducer gets what the child added, since it has what was passed down already."""
        passed: Writes = []
        for name in member.up:
            own = [write for write in ending.writes if write[0] == name]
            is_reduced = name in self._crew.fields.reduced and name in child.fields.reduced
            is_replaced = any(isinstance(value, Overwrite) for _, value in own)
            if is_reduced and (name in member.down or not is_replaced):
                passed += own
            elif own:
                passed.append((name, ending.state[name]))
        return passed


def briefed(site: Site, values: Mapping[str, Any]) -> State:
    """An agent's first state. Unless it is given messages, it has one, which says all of this."""
    if "messages" in values:
        return dict(values)
    text = task_text(values)
    return {**values, "messages": [HumanMessage(text, id=site.key("task"))] if text else []}


def with_arguments(agent: Agent, values: Mapping[str, Any]) -> State:
    """The values, with the agent's arguments as its schema makes them. Raises `InputError`."""
    schema = agent.args_schema
    given = {name: values[name] for name in schema.model_fields if name in values}
    try:
        task = schema.model_validate(given, by_name=True)
    except ValidationError as error:
        raise InputError(f"the task of `{agent.name}` is not valid: {explain(error)}") from None
    return {name: getattr(task, name) for name in schema.model_fields} | {
        name: value for name, value in values.items() if name not in given
    }


def task_text(values: Mapping[str, Any]) -> str:
    parts = [as_text(values.get("task", ""))]
    for name, value in values.items():
        if name not in _UNSAID and value is not None and not (isinstance(value, str) and not value):
            parts.append(f"{name}:\n{as_text(value)}")
    return "\n\n".join(filter(None, parts))


def _down(member: Member, state: State) -> State:
    taken = {name: state[field] for name, field in member.down.items() if field in state}
    given: State = copy_of(taken)
    return given


def _effects(member: Member, site: Site) -> str:
    """So that the parent's model does not simply have them made again."""
    agents = agents_in(member.work) if isinstance(member.work, Agent) else ()
    writes = {tool.name for one in agents if one.talk for tool in one.talk.tools if tool.writes}
    made = sorted(
        f"{call.name}({as_text(call.arguments)[:200]})"
        for call in [*site.run.tool_calls.values()]
        if call.path[: len(site.path)] == site.path and call.name in writes and call.status == "ok"
    )
    return f"\nThese calls of its work were made, and stand: {listed(made, 20)}" if made else ""


def _keeping_todos(writes: Writes, state: State) -> Writes:
    """No model can take an item off a list, not even a child's that passes its own up."""
    own = state.get("todos", {})
    return [(name, own | value if name == "todos" else value) for name, value in writes]


def _site_of(member: Member, site: Site, *label: str) -> Site:
    is_hidden = isinstance(member.work, Agent) and not member.work.is_shown
    return replace(site.at(member.name, *label), is_quiet=site.is_quiet or is_hidden)


async def _pipeline(name: str, work: Work, site: Site, values: State) -> Any:
    with traced(site, "node", name, values) as site:
        once = functools.partial(work, site, isolated(values))
        return await repeated(site, remembered(site, "output", once))
