"""The compiled graph: LangGraph's own, which also checks its input and starts a run."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from langchain_core.runnables import RunnableConfig
from langgraph._internal._config import ensure_config
from langgraph._internal._constants import (
    CONF,
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_NODE_FINISHED,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_TASK_ID,
)
from langgraph.graph.state import CompiledStateGraph, StateGraph
from langgraph.types import Checkpointer, Command

from railgraph.core.drivers import Driver, TaskDriver, ThreadDriver
from railgraph.core.errors import NodeError
from railgraph.core.events import Event
from railgraph.core.limit import Limit
from railgraph.core.settings import Settings
from railgraph.engine.intake import FLOW, OMITTED, Intake
from railgraph.engine.runs import Frame, Group, Run, Site
from railgraph.ir.resources import Pipeline
from railgraph.ir.steps import Program
from railgraph.models.meter import Meter
from railgraph.models.resolve import ModelLike

if TYPE_CHECKING:
    from railgraph.engine.compiler import Checked

Compiled = CompiledStateGraph[Any, Any, Any, Any]


class Recheck(Protocol):
    def __call__(self, models: Mapping[str, ModelLike]) -> Checked:
        """Check the pipeline again with other models. A `"default"` replaces every tier."""


@dataclass(frozen=True, slots=True)
class Plan:
    """What a graph was compiled from."""

    pipeline: Pipeline
    program: Program
    intake: Intake
    settings: Settings
    recheck: Recheck


@dataclass(frozen=True, slots=True)
class Start:
    """A run that is ready: what LangGraph is to be given, and the frame that follows it."""

    plan: Plan
    state: Any
    config: RunnableConfig
    frame: Frame

    def outputs(self) -> dict[str, Any]:
        done = self.frame.values
        return {name: done[name] for name in self.plan.program.outputs if name in done}

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except NodeError as error:
            error.outputs, error.usage = self.outputs(), self.frame.site.meter.usage()
            raise
        finally:
            self.frame.abandon()
            self.frame.site.driver.close()


class Builder(StateGraph[Any, Any, Any, Any]):
    """It can be compiled again, as LangGraph users do to add a checkpointer or a store."""

    subgraphs: dict[str, Compiled]
    plan: Plan | None = None
    """Absent for a nested program, which is run by the step that holds it."""

    def compile(self, checkpointer: Checkpointer = None, **kwargs: Any) -> Compiled:
        graph = super().compile(checkpointer, **kwargs)
        graph.stream_channels = [k for k in graph.stream_channels_list if k not in (OMITTED, FLOW)]
        for name, subgraph in self.subgraphs.items():
            graph.nodes[name].subgraphs = [subgraph]
        if self.plan is not None:
            graph.__class__ = Graph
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
        start = self.start(ThreadDriver, input, config, kwargs.get("context"))
        with start.running(), contextlib.closing(self.chunks(start, **kwargs)) as chunks:
            try:
                for chunk in chunks:  # noqa: UP028
                    yield chunk
            finally:
                start.frame.abandon()  # first, because closing waits for the steps under way

    async def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        start = self.start(TaskDriver, input, config, kwargs.get("context"))
        with start.running():
            async with contextlib.aclosing(self.achunks(start, **kwargs)) as chunks:
                async for chunk in chunks:
                    yield chunk

    def chunks(self, start: Start, **kwargs: Any) -> Any:
        return super().stream(start.state, start.config, **kwargs)

    def achunks(self, start: Start, **kwargs: Any) -> Any:
        return super().astream(start.state, start.config, **kwargs)

    def start(
        self,
        driver: Callable[[int], Driver],
        input: Any,
        config: RunnableConfig | None,
        context: object,
        *,
        settings: Settings | None = None,
        listener: Callable[[Event], None] | None = None,
    ) -> Start:
        plan, config = self.plan, config or {}
        around = ensure_config(self.config, config)[CONF]
        is_saved = self.checkpointer is not False and bool(
            self.checkpointer or around.get(CONFIG_KEY_CHECKPOINTER)
        )
        state: Any
        values: dict[str, Any]
        if isinstance(input, Command) or (input is None and is_saved):
            state, values = input, {}
        else:
            # A parent graph hands a subgraph its whole state, and its own config with it.
            shared = CONFIG_KEY_TASK_ID in config.get(CONF, {})
            values = plan.intake.state(plan.intake.check(input, shared=shared))
            state = dict(values)
        if context is None and CONFIG_KEY_RUNTIME in around:
            context = around[CONFIG_KEY_RUNTIME].context
        resources = plan.intake.resources(context)
        if settings is None:
            limit = config.get("max_concurrency") or (self.config or {}).get("max_concurrency")
            settings = plan.settings.updated(max_concurrency=limit)
        width = settings.max_concurrency
        run_id = str(around.get("thread_id") or uuid.uuid4().hex[:12])
        meter = Meter(settings.token_budget)
        run = Run(run_id, driver(width), Limit(width), meter, resources, listener, is_saved)
        frame = Frame(Site(run, Group()), values, is_saved=is_saved)
        ours = frame.config(plan.program, config.get(CONF, {}).get(CONFIG_KEY_NODE_FINISHED))
        merged: Any = {**config, **ours, CONF: {**config.get(CONF, {}), **ours[CONF]}}
        return Start(plan, state, merged, frame)
