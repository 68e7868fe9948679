"""One agent at work on one task: its entry hook, its topology and its exit hook.

The topology has no checkpoints. A resumed run goes through it again, and takes every reply, result
and update from the journal, so what is stored grows with the turns and not with their square.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from langgraph._internal._constants import CONF, CONFIG_KEY_RUNTIME, CONFIG_KEY_STREAM
from langgraph.config import get_stream_writer
from langgraph.constants import TAG_NOSTREAM
from langgraph.pregel.protocol import StreamProtocol
from langgraph.runtime import get_runtime
from langgraph.types import Command, Send

from railgraph.core import hints
from railgraph.core.contracts import brief
from railgraph.core.drivers import TaskDriver
from railgraph.core.errors import BudgetError, LoopLimitError, NodeError, OutputError
from railgraph.core.names import suggest
from railgraph.engine.agents.code import answerable, call_code
from railgraph.engine.agents.conversations import Conversation, closing_results
from railgraph.engine.agents.crews import Crew
from railgraph.engine.agents.fields import State, Writes
from railgraph.engine.agents.handing import Handing
from railgraph.engine.calls import reconfigured, unshared
from railgraph.engine.frames import Frame
from railgraph.engine.runs import Site
from railgraph.engine.tracing.steps import end_as, show_output, traced
from railgraph.ir.agents import END, Branch, Code, Member

COMPLETED = "completed"
_MOST_VISITS = 1_000
"""Of a node that asks no model, unless `max_iterations` says otherwise."""


@dataclass(frozen=True, slots=True)
class Ending:
    """`writes` are all that led from the first state to this one."""

    state: State
    writes: Writes
    shortfall: NodeError | None
    """Why it stopped before it had finished, if it did."""


class _OutOfTurnsError(LoopLimitError):
    """Tells an agent's own limit from that of a loop within it, which is a failure."""


class Session:
    def __init__(self, crew: Crew, site: Site, *, is_top: bool) -> None:
        self.crew = crew
        self.site = replace(
            site, write=_unheard if site.is_quiet else site.write or get_stream_writer()
        )
        self.iteration = 0
        self.first: State = {}
        """Its state before the entry hook."""
        self._is_top = is_top
        self._state: State = {}
        self._writes: list[tuple[tuple[Any, ...], Writes]] = []
        self._visits = Counter[str]()
        self._last_steps: dict[str, int] = {}
        self._handing = Handing(crew, work_on)
        self._talk = Conversation(self, self._handing) if crew.agent.talk else None
        self._targets = {b.source: b.targets for b in crew.agent.branches if b.choose is None}

    async def run(self, given: Mapping[str, Any]) -> Ending:
        """A limit of the whole run ends only the top agent, so the others can be resumed."""
        agent, fields, site = self.crew.agent, self.crew.fields, self.site
        self._state = self.first = fields.begun({**fresh_state(), **given})
        shortfall, reason = None, COMPLETED
        with answerable(site), unshared(site):
            self._context: Any = self._context_of(get_runtime().context)
            entered = await self._hook(agent.entry, "entry")
            try:
                await self._go_through()
            except NodeError as error:
                cause = error.__cause__
                if isinstance(cause, _OutOfTurnsError):
                    shortfall, reason = error, "max_iterations"
                elif isinstance(cause, BudgetError) and cause.limit and self._is_top:
                    shortfall, reason = error, cause.limit
                else:
                    raise
            self._state = self._state | {"stop_reason": reason, "stop_detail": ""}
            if self._talk is None and self._state["report"] == "":
                self._state["report"] = self._handing.last_report(sys.maxsize)
            if shortfall is not None:
                self._stop_short(shortfall)
            left = await self._hook(agent.exit, f"exit {reason} {self.iteration}")
        between = (writes for _, writes in sorted(self._writes, key=lambda one: one[0]))
        return Ending(self._state, [*entered, *(w for ws in between for w in ws), *left], shortfall)

    def _stop_short(self, shortfall: NodeError) -> None:
        detail = f"`{shortfall.node}` did not finish: {shortfall.reason}"
        closing = closing_results(self._state["messages"], self.site, detail)
        writes = [("messages", closing), ("stop_detail", detail), ("report", detail)]
        ended = self._talk.cut_short() if self._talk else []
        self._state = self.crew.fields.applied(self._state, [*ended, *writes])

    def _context_of(self, around: object) -> object:
        schema, resources = self.crew.agent.context_schema, self.site.resources
        if schema in type(around).__mro__:
            return around
        return schema(
            **{name: resources[name] for name in hints.fields(schema) if name in resources}
        )

    async def _hook(self, hook: Code | None, mark: str) -> Writes:
        if hook is None:
            return []
        with self._in_context(), _traced(self.site.at(mark=mark), hook.name, hook) as site:
            writes = await self.update_by(hook, site, self._state)
        self._state = self.crew.fields.applied(self._state, writes)
        return writes

    def _in_context(self) -> contextlib.AbstractContextManager[None]:
        return reconfigured({CONFIG_KEY_RUNTIME: get_runtime().override(context=self._context)})

    async def update_by(self, code: Code, site: Site, state: State) -> Writes:
        def read(update: object, handed: object) -> Writes:
            return self.crew.fields.writes_of(code.name, update, state, is_whole=update is handed)

        writes: Writes = await call_code(site, code, state, read)
        return writes

    async def _go_through(self) -> None:
        frame = Frame(self.site.grouped(), {}, is_saved=False)
        frame.flow = self
        config, graph = frame.config(None), self.crew.graph
        if self.site.is_quiet:
            config["tags"] = [TAG_NOSTREAM]
            config[CONF][CONFIG_KEY_STREAM] = StreamProtocol(_unheard, set())
        first = self.crew.fields.setting({}, self._state)
        if isinstance(self.site.driver, TaskDriver):
            states = graph.astream(first, config, stream_mode="values", context=self._context)
            async for state in states:
                self._state = state
        else:
            for state in graph.stream(first, config, stream_mode="values", context=self._context):
                self._state = state

    async def visit(self, name: str, site: Site, order: tuple[Any, ...], state: State) -> Any:
        action, talk = self.crew.agent.nodes[name], self._talk
        self._count(name, order[0], state)
        onward: Any = ()
        if isinstance(action, Code):
            read = functools.partial(self._read_node, action, state)
            with _traced(site, name, action) as inside:
                writes, kept = await call_code(inside, action, state, read)
            onward = _ways(kept)
        elif isinstance(action, Member):
            writes = await self._handing.stage(action, site, order, state)
        elif action == "pass" or talk is None:
            writes = []
        else:
            writes, way = await getattr(talk, action)(site, state)
            onward = self._targets[name][way] if way else ()
        self._writes.append((order, writes))
        return Command(update=self.crew.fields.for_graph(self._state, writes), goto=onward)

    def _count(self, name: str, step: int, state: State) -> None:
        agent = self.crew.agent
        if self._last_steps.get(name) == step:  # a `Send`
            return
        self._last_steps[name] = step
        self._visits[name] += 1
        turns = agent.max_iterations or self.crew.shop.settings.max_turns
        if agent.nodes[name] == "reasoning":
            given = state.get("task_iterations") or turns
            if self.iteration >= min(turns, given):
                limit = f"task_iterations={given}" if given < turns else f"max_iterations={turns}"
                raise _OutOfTurnsError(f"it spent its budget of {limit}", None)
            self.iteration += 1
            return
        most = _MOST_VISITS + turns if agent.talk else agent.max_iterations or _MOST_VISITS
        if not agent.talk:
            most = min(most, self._state.get("task_iterations") or most)
        if self._visits[name] > most:
            raise _OutOfTurnsError(f"`{name}` spent its budget of {most:,} iterations", None)

    def _read_node(
        self, code: Code, state: State, given: Any, handed: object
    ) -> tuple[Writes, Any]:
        update: object = given
        goto: object = ()
        if isinstance(given, Command):
            if given.graph is not None or given.resume is not None:
                raise OutputError(f"the Command of `{code.name}` may have only `update` and `goto`")
            update, goto = given.update, given.goto
        nodes = {name: name for name in (*self.crew.agent.nodes, END)}
        is_whole = code.is_graph or update is handed
        writes = self.crew.fields.writes_of(code.name, update, state, is_whole=is_whole)
        return writes, _plain(code.name, goto, nodes)

    async def choose(self, branch: Branch, site: Site, state: State) -> Any:
        code = branch.choose
        assert code is not None

        def read(chosen: object, _: object) -> Any:
            return _plain(code.name, chosen, branch.targets)

        return _ways(await call_code(site, code, state, read))


async def work_on(
    crew: Crew, site: Site, given: Mapping[str, Any], *, is_top: bool = False
) -> Ending:
    usual = fresh_state()
    said = {k: v for k, v in given.items() if k != "messages" and not (k in usual and not v)}
    with traced(site, "agent", crew.agent.name, said, "agent", place=site.place) as site:
        ending = await Session(crew, site, is_top=is_top).run(given)
        show_output(site, ending.state["report"])
        if (short := ending.shortfall) is not None:
            end_as(site, "failed", short.reason, type(short.__cause__).__name__)
    return ending


def _traced(site: Site, name: str, code: Code) -> contextlib.AbstractContextManager[Site]:
    return traced(site, "code", name, None, code.name, code=True)


def fresh_state() -> State:
    """What every task begins with, whatever the last one left."""
    task: State = {"task": "", "task_scope": "", "task_iterations": None, "todos": {}}
    return {**task, "report": "", "iteration": 0, "stop_reason": "", "stop_detail": ""}


def _unheard(chunk: object) -> None: ...


def _plain(who: str, chosen: Any, targets: Mapping[Any, str]) -> list[Any]:
    """Where the work goes next, in a form that can be stored."""
    ways: list[Any] = []
    for one in chosen if isinstance(chosen, list | tuple) else [chosen]:
        if isinstance(one, Send) and one.node in targets.values():
            ways.append([one.node, one.arg])
        elif isinstance(one, Send) or one not in targets:
            key = one.node if isinstance(one, Send) else one
            hint = suggest(str(key), map(str, targets), "it may choose")
            raise OutputError(f"`{who}` chose {brief(key)}, which leads nowhere: {hint}")
        else:
            ways.append(targets[one])
    return ways


def _ways(kept: list[Any]) -> list[Any]:
    return [one if isinstance(one, str) else Send(*one) for one in kept]
