"""`run`, `resume` and `stream`, and their async forms."""

from __future__ import annotations

import asyncio
import contextlib
import queue
import time
import uuid
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping, Sequence
from concurrent import futures
from typing import Any, TypedDict, Unpack

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.types import Command

from railgraph.core.answers import Pending
from railgraph.core.contracts import brief
from railgraph.core.drivers import Driver, TaskDriver, ThreadDriver, finish, in_thread
from railgraph.core.errors import ConfigError, InputError
from railgraph.core.events import Event
from railgraph.core.names import suggest
from railgraph.core.spans import Watcher
from railgraph.engine.durable.stint import Role
from railgraph.engine.frames import FRAME
from railgraph.engine.graph import Compiled, Graph
from railgraph.engine.results import Result
from railgraph.engine.starting import Order
from railgraph.runs.records import Entry

_KEPT = ("cache", "run_ahead")
_GLANCE = 0.1
"""Python can miss a Ctrl-C that comes just as a wait begins, until that wait ends."""


class Limits(TypedDict, total=False):
    """The options that are plain data, and so can be left for a worker."""

    max_concurrency: int | None
    token_budget: int | None
    run_ahead: bool | None
    cache: bool | None


class ResumeOptions(Limits, total=False):
    context: object
    config: RunnableConfig | None


class Options(ResumeOptions, total=False):
    run_id: str | None


Answers = Mapping[str, object] | Mapping[Pending, object]


def run(graph: Compiled, input: object = None, **options: Unpack[Options]) -> Result:
    """Run the graph until it ends or pauses. A node's failure raises `NodeError`.

    `input` holds the pipeline's inputs by name, and `context` its resources. `config` is passed to
    LangGraph. The other options replace those of `compile` for this run.
    """
    return Begun(graph, ThreadDriver, first_input(input), options, None).block()


async def arun(graph: Compiled, input: object = None, **options: Unpack[Options]) -> Result:
    """`run`, on the running event loop."""
    return await Begun(graph, TaskDriver, first_input(input), options, None).complete()


def resume(
    graph: Compiled, run_id: str, answers: Answers | None = None, **options: Unpack[ResumeOptions]
) -> Result:
    """Carry a run on after a pause, a failure or a crash, and repeat nothing that had ended.

    `answers` maps the ids of any of its open questions to `Approve`, `Reject` or `Edit`. For a run
    that has ended, this gives its result again.
    """
    return Begun(graph, ThreadDriver, *going_on(run_id, answers, options), None).block()


async def aresume(
    graph: Compiled, run_id: str, answers: Answers | None = None, **options: Unpack[ResumeOptions]
) -> Result:
    """`resume`, on the running event loop."""
    return await Begun(graph, TaskDriver, *going_on(run_id, answers, options), None).complete()


def stream(
    graph: Compiled, input: object = None, **options: Unpack[Options]
) -> Generator[Event, None, None]:
    """`run`, giving its events as they happen. The last one's `value` is the `Result`.

    Closing the generator stops the run: calls under way end, and no other starts.
    """
    return _events(graph, first_input(input), options)


def stream_resumed(
    graph: Compiled, run_id: str, answers: Answers | None = None, **options: Unpack[ResumeOptions]
) -> Generator[Event, None, None]:
    return _events(graph, *going_on(run_id, answers, options))


def run_with_note(graph: Compiled, run_id: str, input: object, note: Entry) -> Result:
    """Begin a run, or answer it with a `Command`. The note is stored if and only if that is."""
    return Begun(graph, ThreadDriver, input, {"run_id": run_id}, None, (note,)).block()


def resume_watched(
    graph: Compiled,
    run_id: str,
    answers: Answers | None,
    watcher: Watcher,
    **options: Unpack[ResumeOptions],
) -> Result:
    asked = going_on(run_id, answers, options)
    return Begun(graph, ThreadDriver, *asked, None, watcher=watcher).block()


def _events(graph: Compiled, input: object, options: Options) -> Generator[Event, None, None]:
    events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
    begun = Begun(graph, ThreadDriver, input, options, events.put)
    try:
        outcome = in_thread(lambda: finish(begun.complete()))
        outcome.add_done_callback(lambda _: events.put(None))
        while (event := events.get()) is not None:
            yield event
        outcome.result()
    finally:
        begun.start.leave()


async def astream(
    graph: Compiled, input: object = None, **options: Unpack[Options]
) -> AsyncGenerator[Event, None]:
    """`stream`, on the running event loop."""
    events: asyncio.Queue[Event | None] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def put(event: Event | None) -> None:
        with contextlib.suppress(RuntimeError):  # a thread that outlived the loop
            loop.call_soon_threadsafe(events.put_nowait, event)

    begun = Begun(graph, TaskDriver, first_input(input), options, put)
    task = loop.create_task(begun.complete())
    task.add_done_callback(lambda _: put(None))
    try:
        while (event := await events.get()) is not None:
            yield event
        task.result()
    finally:
        begun.start.leave()
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def first_input(input: object) -> object:
    return {} if input is None else input


def going_on(
    run_id: str, answers: Answers | None, options: ResumeOptions
) -> tuple[object, Options]:
    if not isinstance(run_id, str):
        raise ConfigError(f"resume takes the id of a run, not {brief(run_id)}")
    given = by_id(answers)
    return Command(resume=given) if given else None, {**options, "run_id": run_id}


def by_id(answers: Answers | None) -> dict[str, object]:
    if not isinstance(answers, Mapping | None):
        raise InputError(f"answers= maps a question's id to its answer; it is not {brief(answers)}")
    return {k.id if isinstance(k, Pending) else k: v for k, v in (answers or {}).items()}


def is_in_a_node() -> bool:
    return FRAME in (var_child_runnable_config.get() or {}).get("configurable", {})


def checked_graph(graph: Compiled, options: Iterable[str], known: Sequence[str]) -> Graph:
    if not isinstance(graph, Graph):
        kind = type(graph).__name__
        raise ConfigError(f"a run needs what railgraph's `compile` returns, not a `{kind}`")
    for keyword in options:
        if keyword not in known:
            hint = suggest(keyword, ["input", *known] if "run_id" in known else known, "it takes")
            raise TypeError(f"a run got an unexpected keyword argument '{keyword}': {hint}")
    return graph


class Begun:
    """A run whose input has been accepted."""

    def __init__(
        self,
        graph: Compiled,
        driver: Callable[[int], Driver],
        input: object,
        options: Options,
        listener: Callable[[Event], None] | None,
        notes: tuple[Entry, ...] = (),
        watcher: Watcher | None = None,
        role: Role = "caller",
    ) -> None:
        graph = checked_graph(graph, options, [*Options.__annotations__])
        config = options.get("config") or {}
        given = {**(graph.config or {}).get("configurable", {}), **config.get("configurable", {})}
        run_id = options.get("run_id")
        if run_id is None:
            run_id = str(given.get("thread_id") or uuid.uuid4().hex[:12])
        elif not isinstance(run_id, str) or not run_id:
            raise ConfigError(f"run_id= takes some text, not {run_id!r}")
        limit = options.get("max_concurrency")
        settings = graph.plan.settings.updated(
            max_concurrency=config.get("max_concurrency") if limit is None else limit,
            token_budget=options.get("token_budget"),
            run_ahead=options.get("run_ahead"),
            cache=options.get("cache"),
        )
        config = {**config, "configurable": {**given, "thread_id": run_id}}
        self._graph = graph
        self._context = options.get("context")
        chosen = {name: one for name, one in options.items() if name in _KEPT and one is not None}
        has_budget = options.get("token_budget") is not None
        order = Order(settings, listener, has_budget, notes, chosen, watcher, role)
        self.start = graph._start(driver, input, config, self._context, order)

    def block(self) -> Result:
        if not self.start.plan.is_parallel:
            return finish(self.complete())
        # On Ctrl-C, LangGraph would wait for its threads before this one could tell them to stop.
        try:
            outcome = in_thread(lambda: finish(self.complete()))
            while not outcome.done():
                futures.wait([outcome], _GLANCE)
            return outcome.result()
        finally:
            self.start.leave()

    async def complete(self) -> Result:
        graph, start, site = self._graph, self.start, self.start.frame.site
        began = time.perf_counter()
        # With `subgraphs`, a graph that a node invokes inherits the node's stream writer.
        how = {"stream_mode": [], "subgraphs": site.wants_tokens, "context": self._context}
        if isinstance(site.driver, TaskDriver):
            async for _ in graph._achunks(start, **how):
                pass
        else:
            for _ in graph._chunks(start, **how):
                pass
        places = {name: place for place, name in enumerate(start.plan.program.outputs)}
        pending = sorted(site.run.pending.values(), key=lambda one: places.get(one.path[0], 0))
        usage, seconds = site.meter.usage(), time.perf_counter() - began
        status: Any = "completed" if start.is_done and not pending else "paused"
        status = "stopped" if site.run.shortfall else status
        rejection = start.rejection or site.run.audit.rejection
        result = Result(
            site.run.id,
            status if rejection is None else "rejected",
            start.outputs(),
            pending,
            usage,
            seconds,
            site.run.calls_in_order(),
            rejection or site.run.shortfall,
            site.run.audit,
        )
        site.emit("run_finished", value=result, usage=usage, seconds=seconds)
        return result
