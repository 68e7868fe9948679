"""Gets a run ready: checks what it is given, finds its store, and sees it to its end."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import (
    CONF,
    CONFIG_KEY_CHECKPOINT_NS,
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_DURABILITY,
    CONFIG_KEY_NODE_FINISHED,
    CONFIG_KEY_RESUME_MAP,
    CONFIG_KEY_RESUMING,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_SCRATCHPAD,
    CONFIG_KEY_TASK_ID,
)
from langgraph.types import Command

from railgraph.core.contracts import brief
from railgraph.core.drivers import Driver
from railgraph.core.errors import (
    ConfigError,
    InputError,
    NodeError,
    RailgraphError,
    RejectedError,
    StoppedError,
)
from railgraph.core.events import Event
from railgraph.core.limit import Limit
from railgraph.core.settings import Settings
from railgraph.core.spans import SpanStatus, Watcher
from railgraph.engine.caching.serving import require_database
from railgraph.engine.durable.stint import Intent, Parent, Role, Stint
from railgraph.engine.durable.stores import DatabaseStore, Held, Saver, SaverStore, Store
from railgraph.engine.frames import AFRESH, FRAME, Frame
from railgraph.engine.plans import Plan
from railgraph.engine.runs import Group, Run, Site
from railgraph.engine.tracing.steps import ending_of
from railgraph.engine.tracing.tracer import tracer_for
from railgraph.ir.flow.blocks import OUTPUT
from railgraph.models.meter import Meter
from railgraph.runs.records import OVER, Entry
from railgraph.runs.savers import TypedSaver

if TYPE_CHECKING:
    from railgraph.runs.spans import SpanLog

_LONGEST_ID = 200


@dataclass(frozen=True, slots=True)
class Order:
    """What `run` and `resume` say beyond LangGraph's own arguments."""

    settings: Settings
    listener: Callable[[Event], None] | None
    has_budget: bool
    notes: tuple[Entry, ...]
    chosen: Mapping[str, object]
    watcher: Watcher | None = None
    role: Role = "caller"


class Start:
    """A run that is ready: what LangGraph is to be given, and the frame that follows it.

    `around` is the `configurable` that LangGraph will see, and `saver` the one that it would use.
    """

    def __init__(
        self,
        plan: Plan,
        driver: Callable[[int], Driver],
        input: Any,
        config: RunnableConfig,
        around: Mapping[str, Any],
        saver: Saver | None,
        context: object,
        order: Order | None,
    ) -> None:
        self.plan = plan
        self.stint: Stint | None = None
        self.is_nested = CONFIG_KEY_TASK_ID in around
        self._held: Held | None = None
        self._spans: SpanLog | None = None
        self._is_new, self._is_native = False, order is None
        is_stored = plan.db is not None or saver is not None
        run_id = _run_id(plan, input, around)
        is_held = not is_stored and not self.is_nested and run_id in plan.memory
        values: dict[str, Any] = {}
        self.state: Any
        if isinstance(input, Command) or (input is None and (is_stored or is_held or order)):
            if not (is_stored or is_held):
                raise InputError(
                    f"there is no run `{run_id}` to resume: with no db= or checkpointer=, a run is "
                    "kept only by the graph that paused it, and only until it ends"
                )
            if plan.program.machine and input is not None and (input.update or input.goto):
                raise InputError("a machine takes no Command with update= or goto=, only resume=")
            self.state = input
        else:
            # A parent graph hands a subgraph its whole state, and its own config with it.
            shared = CONFIG_KEY_TASK_ID in config.get(CONF, {})
            values = plan.intake.state(plan.intake.check(input, shared=shared))
            self.state = dict(values)
        if context is None and CONFIG_KEY_RUNTIME in around:
            context = around[CONFIG_KEY_RUNTIME].context
        runs_nothing = order is not None and order.role in ("client", "reader")
        resources = {} if runs_nothing else plan.intake.resources(context)
        limit = config.get("max_concurrency")
        settings = order.settings if order else plan.settings.updated(max_concurrency=limit)
        require_database(settings, plan.db)
        width = settings.max_concurrency
        meter = Meter(settings.token_budget, settings.max_model_calls)
        listener = order.listener if order else None
        run = Run(run_id, driver(width), Limit(width), meter, resources, listener, settings)
        if run.stand_in is not None:
            run.stand_in.begin(run, plan.db is not None)
        conf = {**config.get(CONF, {})}
        if is_stored or (plan.may_pause and not self.is_nested):
            conf |= self._store(run, around, saver, order)
        watcher = order.watcher if order else None
        run.tracer = tracer_for(run.id, resources, settings, self._spans, watcher)
        self.frame = Frame(Site(run, Group()), values, is_saved=run.saver is not None)
        self.frame.errands.trace = config.get("run_id")
        ours = self.frame.config(plan.program, conf.get(CONFIG_KEY_NODE_FINISHED))
        merged: Any = {**config, **ours, CONF: conf | ours[CONF]}
        self.config: RunnableConfig = merged
        self._around: RunnableConfig = {CONF: {**around, **conf}}

    def _store(
        self, run: Run, around: Mapping[str, Any], saver: Saver | None, order: Order | None
    ) -> dict[str, Any]:
        """Make the stint, and give what LangGraph must be told of it."""
        plan, parent = self.plan, None
        conf: dict[str, Any] = {"thread_id": run.id}
        if self.is_nested:
            # LangGraph numbers the graphs that one node invokes. It is told the number taken here.
            pad = around[CONFIG_KEY_SCRATCHPAD]
            number = pad.subgraph_counter()
            conf = {CONFIG_KEY_SCRATCHPAD: replace(pad, subgraph_counter=lambda: number)}
            run.namespace = around[CONFIG_KEY_CHECKPOINT_NS] + (f"|{number}" if number else "")
            is_resuming = bool(around.get(CONFIG_KEY_RESUMING))
            answers, bare = around.get(CONFIG_KEY_RESUME_MAP) or {}, pad.get_null_resume(False)
            parent = Parent(run.id, is_resuming, answers, bare is not None)
        run.codec = plan.codec.refusing(run.context)
        store: Store
        if plan.db is not None:
            if self.is_nested:
                name = uuid.uuid4().hex if around.get(AFRESH) else run.namespace
                place = hashlib.blake2b(name.encode(), digest_size=6).hexdigest()
                run.id = f"{run.id}-{place}"
            require_storable(run.id)
            # With no events and one node at a time, an output can share its checkpoint's commit.
            is_in_step = order is not None and order.listener is None and plan.is_chain
            store = DatabaseStore(
                plan.db, run.id, run.driver, run.meter.usage, is_in_step=is_in_step
            )
            self._spans = store.spans
            # The journal's keys come from the checkpoint, which must therefore be stored first.
            conf[CONFIG_KEY_DURABILITY] = "sync"
        else:
            run.shared_saver = saver
            if saver is None:
                self._held = plan.memory.setdefault(run.id, fresh := Held())
                self._is_new = self._held is fresh
                saver, run.codec = self._held.saver, run.codec.keeping(self._held.kept)
            store = SaverStore(saver, run.id, run.namespace, run.driver, plan.settings.lease)
            store.name = store.name if self._held is None else "this graph"
        if plan.is_chain:
            run.codec = run.codec.remembering()
        run.saver = conf[CONFIG_KEY_CHECKPOINTER] = TypedSaver(store.saver, run.codec)
        may_reuse_id = order is None and run.shared_saver is not None  # as LangGraph allows
        has_budget = order is not None and order.has_budget
        intent = Intent(self.state, order is None, may_reuse_id, has_budget, parent)
        if order is not None:
            intent = replace(intent, notes=order.notes, chosen=order.chosen, role=order.role)
        self.stint = Stint(plan, run, store, intent)
        return conf

    @property
    def rejection(self) -> str | None:
        return self.stint.rejection if self.stint else None

    @property
    def is_over(self) -> bool:
        return self.stint is not None and self.stint.is_over

    @property
    def is_done(self) -> bool:
        program, outputs = self.plan.program, self.outputs()
        if program.machine is not None:
            return self.frame.site.run.audit.is_completed
        if program.state is not None:
            return outputs.get("stop_reason") == "completed"
        return OUTPUT in outputs if program.flow else len(outputs) == len(program.steps)

    def outputs(self) -> dict[str, Any]:
        done = (self.stint.restored if self.stint else {}) | self.frame.values
        return {name: done[name] for name in self.plan.program.outputs if name in done}

    async def open(self) -> None:
        if self.stint is not None:
            self.state = await self.stint.open(self._around)
            self.config[CONF] |= self.stint.overrides
        if (tracer := self.frame.site.run.tracer) is not None and not self.is_over:
            tracer.begin_run(self.plan.program.name)
        self.frame.site.emit("run_started")

    def leave(self) -> None:
        """The caller has gone. Calls under way still end, and are recorded."""
        self.frame.site.run.is_left = True
        self.frame.abandon()
        if self.stint is not None:
            self.stint.leave()

    def stop(self) -> None:
        """Start nothing more. The run stays ours until the calls under way are stored."""
        self.frame.site.run.is_left = True
        self.frame.stop()

    async def end(self, error: BaseException | None) -> BaseException | None:
        """Record how the run ended, and give the error that its caller is to get."""
        run = self.frame.site.run
        try:
            if error is not None and not isinstance(error, Exception):
                self.frame.abandon()
            await self.frame.close(error)
        except BaseException as interruption:
            error = interruption
        self.frame.abandon()
        if self.is_nested and (outer := self._around[CONF].get(FRAME)):
            outer.site.run.relayed |= run.pending
        if isinstance(error, StoppedError | NodeError) and run.broken is not None:
            error = run.broken
        if isinstance(error, NodeError):
            self.frame.values = self.frame.errands.outputs | self.frame.values
            error.outputs, error.usage = self.outputs(), run.meter.usage()
            error.tool_calls = run.calls_in_order()
        try:
            if run.tracer is not None and run.tracer.root is not None:
                run.tracer.end(run.tracer.root, *self._ending(error))
            if self.stint is not None:
                await self.stint.close(error, is_done=self.is_done)
        except RailgraphError as unrecorded:
            error = error or unrecorded
        finally:
            run.driver.close()
            self._forget()
        if error is None and self.is_nested and self._is_native and run.audit.rejection:
            return RejectedError(f"{run.audit.rejection}, so the graph around it cannot go on")
        return error

    def _ending(self, error: BaseException | None) -> tuple[SpanStatus, str, str]:
        run = self.frame.site.run
        if error is not None:
            return ending_of(self.frame.site, error)
        if rejection := self.rejection or run.audit.rejection:
            return "rejected", rejection, ""
        if run.shortfall:
            return "failed", run.shortfall, ""
        return "ok" if self.is_done and not run.pending else "paused", "", ""

    def _forget(self) -> None:
        run, held = self.frame.site.run, self._held
        if held is not None and self.stint is not None and run.journal is not None:
            held.questions.update(run.pending)
            if not held.questions or self.stint.record.status in OVER:
                self.plan.memory.pop(run.id, None)
        elif self._is_new:  # it was refused
            self.plan.memory.pop(run.id, None)


def require_storable(run_id: object) -> None:
    if not (isinstance(run_id, str) and 0 < len(run_id) <= _LONGEST_ID and run_id.isprintable()):
        rule = f"up to {_LONGEST_ID} printable characters"
        raise ConfigError(f"the id of a stored run has {rule}, unlike {brief(run_id)}")


def _run_id(plan: Plan, input: object, around: Mapping[str, Any]) -> str:
    if around.get("thread_id"):
        return str(around["thread_id"])
    if isinstance(input, Command) and isinstance(input.resume, dict):  # the question says which
        for run_id, held in list(plan.memory.items()):
            if not held.questions.isdisjoint(input.resume):
                return run_id
    return uuid.uuid4().hex[:12]
