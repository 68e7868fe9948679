"""`run`, `arun`, `stream` and `astream`."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import queue
import time
import uuid
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypedDict, Unpack

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.checkpoint.base import BaseCheckpointSaver

from railgraph.core.drivers import Driver, TaskDriver, ThreadDriver, finish, in_thread
from railgraph.core.errors import ConfigError, InputError
from railgraph.core.events import Event
from railgraph.core.names import suggest
from railgraph.engine.graph import Compiled, Graph, Start
from railgraph.engine.results import Result
from railgraph.engine.runs import FRAME
from railgraph.ir.flow.blocks import OUTPUT
from railgraph.ir.order import has_parallel_steps


class Options(TypedDict, total=False):
    run_id: str | None
    context: object
    config: RunnableConfig | None
    max_concurrency: int | None
    token_budget: int | None


def run(graph: Compiled, input: object = None, **options: Unpack[Options]) -> Result:
    """Run the graph to its end. A node's failure raises `NodeError`.

    `input` holds the pipeline's inputs by name, and `context` its resources. `config` is passed to
    LangGraph. `max_concurrency` and `token_budget` replace those of `compile` for this run.
    """
    begun = _Begun(graph, ThreadDriver, input, options, None)
    if not has_parallel_steps(begun.start.plan.program):
        return finish(begun.complete())
    # On Ctrl-C, LangGraph would wait for its threads before this one could tell them to stop.
    outcome = in_thread(lambda: finish(begun.complete()))
    try:
        return outcome.result()
    finally:
        begun.start.frame.abandon()


async def arun(graph: Compiled, input: object = None, **options: Unpack[Options]) -> Result:
    """`run`, on the running event loop."""
    return await _Begun(graph, TaskDriver, input, options, None).complete()


def stream(
    graph: Compiled, input: object = None, **options: Unpack[Options]
) -> Generator[Event, None, None]:
    """`run`, giving its events as they happen. The last one's `value` is the `Result`.

    Closing the generator stops the run: calls under way end, and no other starts.
    """
    events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
    begun = _Begun(graph, ThreadDriver, input, options, events.put)
    outcome = in_thread(lambda: finish(begun.complete()))
    outcome.add_done_callback(lambda _: events.put(None))
    try:
        while (event := events.get()) is not None:
            yield event
        outcome.result()
    finally:
        begun.start.frame.abandon()


async def astream(
    graph: Compiled, input: object = None, **options: Unpack[Options]
) -> AsyncGenerator[Event, None]:
    """`stream`, on the running event loop."""
    events: asyncio.Queue[Event | None] = asyncio.Queue()
    loop = asyncio.get_running_loop()

    def put(event: Event | None) -> None:
        with contextlib.suppress(RuntimeError):  # a thread that outlived the loop
            loop.call_soon_threadsafe(events.put_nowait, event)

    begun = _Begun(graph, TaskDriver, input, options, put)
    task = loop.create_task(begun.complete())
    task.add_done_callback(lambda _: put(None))
    try:
        while (event := await events.get()) is not None:
            yield event
        task.result()
    finally:
        begun.start.frame.abandon()
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def is_in_a_node() -> bool:
    return FRAME in (var_child_runnable_config.get() or {}).get("configurable", {})


class _Begun:
    """A run whose input has been accepted."""

    def __init__(
        self,
        graph: Compiled,
        driver: Callable[[int], Driver],
        input: object,
        options: Options,
        listener: Callable[[Event], None] | None,
    ) -> None:
        if not isinstance(graph, Graph):
            kind = type(graph).__name__
            raise ConfigError(f"a run needs what railgraph's `compile` returns, not a `{kind}`")
        for keyword in options:
            if keyword not in Options.__annotations__:
                hint = suggest(keyword, ["input", *Options.__annotations__], "it takes")
                raise TypeError(f"a run got an unexpected keyword argument '{keyword}': {hint}")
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
        )
        config = {**config, "configurable": {**given, "thread_id": run_id}}
        self._graph = graph
        self._context = options.get("context")
        self.start: Start = graph.start(
            driver,
            {} if input is None else input,
            config,
            self._context,
            settings=settings,
            listener=listener,
        )

    async def complete(self) -> Result:
        graph, start, site = self._graph, self.start, self.start.frame.site
        began = time.perf_counter()
        # With `subgraphs`, a graph that a node invokes inherits the node's stream writer.
        how = {"stream_mode": [], "subgraphs": site.wants_tokens, "context": self._context}
        with start.running():
            await self._refuse_known_id()
            site.emit("run_started")
            if isinstance(site.driver, TaskDriver):
                async for _ in graph.achunks(start, **how):
                    pass
            else:
                for _ in graph.chunks(start, **how):
                    pass
        pending, outputs = list(site.run.pending.values()), start.outputs()
        program = start.plan.program
        is_done = OUTPUT in outputs if program.flow else len(outputs) == len(program.steps)
        usage, seconds = site.meter.usage(), time.perf_counter() - began
        status: Any = "completed" if is_done else "paused"
        result = Result(site.run.id, status, outputs, pending, usage, seconds)
        site.emit("run_finished", value=result, usage=usage, seconds=seconds)
        return result

    async def _refuse_known_id(self) -> None:
        saver, run = self._graph.checkpointer, self.start.frame.site.run
        if not isinstance(saver, BaseCheckpointSaver):
            return
        thread: RunnableConfig = {"configurable": {"thread_id": run.id, "checkpoint_ns": ""}}
        is_async = isinstance(run.driver, TaskDriver)
        lookup = functools.partial(saver.aget_tuple if is_async else saver.get_tuple, thread)
        if await run.driver.call(lookup, is_async=is_async) is not None:
            raise InputError(
                f"the checkpointer already has a run `{run.id}`. Give another run_id, or carry it "
                f"on with graph.invoke(None, {{'configurable': {{'thread_id': {run.id!r}}}}})."
            )
