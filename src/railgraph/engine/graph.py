"""The compiled graph: LangGraph's own, which also checks its input and starts a run."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.utils.uuid import uuid7
from langgraph._internal._config import ensure_config
from langgraph._internal._constants import CONF, CONFIG_KEY_CHECKPOINTER
from langgraph.graph import END
from langgraph.graph.state import CompiledStateGraph, StateGraph
from langgraph.types import Checkpointer

from railgraph.core.drivers import Driver, TaskDriver, ThreadDriver, finish
from railgraph.core.errors import ConfigError, RejectedError
from railgraph.engine.direct import streamline
from railgraph.engine.durable.stores import Saver
from railgraph.engine.intake import FLOW, OMITTED
from railgraph.engine.plans import Plan
from railgraph.engine.starting import Order, Start
from railgraph.runs.savers import TypedSaver

Compiled = CompiledStateGraph[Any, Any, Any, Any]


class Builder(StateGraph[Any, Any, Any, Any]):
    """It can be compiled again, as LangGraph users do to add a checkpointer or a store."""

    subgraphs: dict[str, Compiled]
    plan: Plan | None = None
    """Absent for a nested program, which is run by the step that holds it."""
    makes: type[Graph] | None = None

    def compile(self, checkpointer: Checkpointer = None, **kwargs: Any) -> Compiled:
        if self.plan is not None and self.plan.db is not None:
            from railgraph.runs.checkpoints import DatabaseSaver

            if checkpointer is not None and not isinstance(checkpointer, DatabaseSaver):
                raise ConfigError("give db= or checkpointer=, not both")
            checkpointer = DatabaseSaver(self.plan.db)
        graph = super().compile(checkpointer, **kwargs)
        graph.stream_channels = [k for k in graph.stream_channels_list if k not in (OMITTED, FLOW)]
        for name, subgraph in self.subgraphs.items():
            graph.nodes[name].subgraphs = [subgraph]
        for node in graph.nodes.values():
            streamline(node)
        if self.plan is not None:
            graph.__class__ = self.makes or Graph
        return graph


class Graph(CompiledStateGraph[Any, Any, Any, Any]):
    """`invoke`, `batch` and the rest all go through `stream` or `astream`."""

    @property
    def plan(self) -> Plan:
        # LangGraph copies a graph by passing its attributes to the constructor, so the plan rides
        # on the builder.
        assert isinstance(self.builder, Builder) and self.builder.plan is not None
        return self.builder.plan

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        start = self._start(ThreadDriver, input, config, kwargs.get("context"))
        yield from self._chunks(start, **kwargs)

    async def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        start = self._start(TaskDriver, input, config, kwargs.get("context"))
        async with contextlib.aclosing(self._achunks(start, **kwargs)) as chunks:
            async for chunk in chunks:
                yield chunk

    def _chunks(self, start: Start, **kwargs: Any) -> Any:
        """What follows a question is held back until that is stored, and can be answered."""
        run, late = start.frame.site.run, []
        error: BaseException | None = None
        try:
            finish(start.open())
            while (place := _to_clear(start)) and self.get_state(place).next:
                self.update_state(place, *_last_word(start))
            if not start.is_over:
                chunks: Any = super().stream(start.state, start.config, **self._how(start, kwargs))
                with contextlib.closing(chunks):
                    try:
                        for chunk in chunks:
                            if run.pending:
                                late.append(chunk)
                            else:
                                yield chunk
                    except (GeneratorExit, KeyboardInterrupt):
                        start.leave()  # first, because closing waits for the steps under way
                        raise
        except BaseException as raised:
            error = raised
        error = finish(start.end(error))
        yield from () if isinstance(error, GeneratorExit) else late
        if error is not None:
            raise error

    async def _achunks(self, start: Start, **kwargs: Any) -> Any:
        run, late = start.frame.site.run, []
        error: BaseException | None = None
        try:
            await start.open()
            while (place := _to_clear(start)) and (await self.aget_state(place)).next:
                await self.aupdate_state(place, *_last_word(start))
            if not start.is_over:
                chunks: Any = super().astream(start.state, start.config, **self._how(start, kwargs))
                async with contextlib.aclosing(chunks):
                    async for chunk in chunks:
                        if run.pending:
                            late.append(chunk)
                        else:
                            yield chunk
        except BaseException as raised:
            error = raised
        error = await start.end(error)
        for chunk in late if error is None or isinstance(error, Exception) else ():
            yield chunk
        if error is not None:
            raise error

    def _start(
        self,
        driver: Callable[[int], Driver],
        input: Any,
        config: RunnableConfig | None,
        context: object,
        order: Order | None = None,
    ) -> Start:
        whole = ensure_config(self.config, config)
        saver = None if self.plan.db else super()._resolve_checkpointer(whole)
        saver = saver.inner if isinstance(saver, TypedSaver) else saver
        given: Any = {**(config or {})}
        if limit := (self.config or {}).get("max_concurrency"):
            given.setdefault("max_concurrency", limit)
        given["run_id"] = whole.get("run_id") or uuid7()  # early work is traced under it
        return Start(self.plan, driver, input, given, whole[CONF], saver, context, order)

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        """LangGraph's own sends the graph to a web service."""
        from railgraph.drawing.notebook import bundle

        return bundle(self, self.plan.program)

    def _how(self, start: Start, given: dict[str, Any]) -> dict[str, Any]:
        """Note the breakpoints. A run database always stores a step before the next begins."""
        errands = start.frame.errands
        errands.before = given.get("interrupt_before") or self.interrupt_before_nodes
        errands.after = given.get("interrupt_after") or self.interrupt_after_nodes
        return given | {"durability": None} if start.plan.db else given

    def _resolve_checkpointer(self, config: RunnableConfig) -> Saver | None:
        """Whichever saver LangGraph would use, the values in it are the codec's."""
        conf, codec = config.get(CONF, {}), self.plan.codec
        if isinstance(given := conf.get(CONFIG_KEY_CHECKPOINTER), TypedSaver):
            return given
        saver = super()._resolve_checkpointer(config)
        if saver is None and (held := self.plan.memory.get(str(conf.get("thread_id")))):
            saver, codec = held.saver, codec.keeping(held.kept)
        return saver and TypedSaver(saver, codec)


def _to_clear(start: Start) -> RunnableConfig | None:
    """For a rejected run: where its tasks are, which are all to be dropped."""
    if start.rejection is None or start.is_over:
        return None
    if start.is_nested:
        raise RejectedError(f"{start.rejection}, so the graph around it cannot go on")
    start.config[CONF].pop("checkpoint_id", None)
    return {CONF: {key: start.config[CONF][key] for key in ("thread_id", CONFIG_KEY_CHECKPOINTER)}}


def _last_word(start: Start) -> tuple[dict[str, Any] | None, str]:
    """An agent's state says that it was rejected."""
    program, why = start.plan.program, start.rejection
    if program.state is None:
        return None, END
    said = {"stop_reason": "rejected", "stop_detail": why, "report": why}
    start.frame.values |= said
    return {**said, FLOW: None}, program.name
