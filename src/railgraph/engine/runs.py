"""The state of one run, and of each place in it where work is done."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONF, CONFIG_KEY_NODE_FINISHED

from railgraph.core.codec import Codec
from railgraph.core.drivers import Driver
from railgraph.core.errors import NodeError, RailgraphError, node_of
from railgraph.core.events import Event, EventKind
from railgraph.core.limit import Limit
from railgraph.core.secrets import redact
from railgraph.core.usage import Usage
from railgraph.engine.results import Pending
from railgraph.ir.steps import Program
from railgraph.models.meter import Meter

FRAME = "__pregel_railgraph_frame"
"""Where in `configurable` a node finds its `Frame`. The prefix keeps it out of debug streams."""

_SAVE_SECONDS = 10  # reached only if LangGraph itself fails to take a step's output


class StoppedError(RailgraphError):
    """Work was given up because something else failed, or the caller went away."""


@dataclass(slots=True)
class Run:
    """What all the steps of one run share."""

    id: str
    driver: Driver
    slots: Limit
    meter: Meter
    context: Mapping[str, Any]
    listener: Callable[[Event], None] | None
    is_saved: bool
    is_abandoned: bool = False
    pending: dict[str, Pending] = field(default_factory=dict)
    codec: Codec = field(default_factory=Codec)


@dataclass(slots=True)
class Group:
    """Work that is stopped together. Once it is, nothing new starts within it."""

    parent: Group | None = None
    stopped: bool = False

    def check(self) -> None:
        group: Group | None = self
        while group is not None:
            if group.stopped:
                raise StoppedError("the run was stopped")
            group = group.parent


@dataclass(frozen=True, slots=True)
class Site:
    """A place in a run: a node, or one item, variant or pass of it. It is a model's `Caller`."""

    run: Run
    group: Group
    path: tuple[str, ...] = ()
    write: Callable[[Any], None] | None = None
    """LangGraph's stream writer of the outermost graph, for a site in a nested one."""

    @property
    def driver(self) -> Driver:
        return self.run.driver

    @property
    def slots(self) -> Limit:
        return self.run.slots

    @property
    def meter(self) -> Meter:
        return self.run.meter

    @property
    def node(self) -> str:
        return node_of(self.path)

    @property
    def wants_tokens(self) -> bool:
        return self.run.listener is not None

    @property
    def is_abandoned(self) -> bool:
        return self.run.is_abandoned

    def at(self, *parts: str) -> Site:
        return Site(self.run, self.group, (*self.path, *parts), self.write)

    def grouped(self) -> Site:
        return replace(self, group=Group(self.group))

    def check_running(self) -> None:
        self.group.check()

    def emit(
        self,
        kind: EventKind,
        *,
        value: Any = None,
        text: str = "",
        usage: Usage | None = None,
        seconds: float | None = None,
    ) -> None:
        if self.run.listener is not None:
            self.run.listener(Event(kind, self.run.id, self.path, value, text, usage, seconds))

    def failure(self, cause: Exception) -> NodeError:
        own = isinstance(cause, RailgraphError)
        reason = str(cause) if own else f"{type(cause).__name__}: {cause}".removesuffix(": ")
        error = NodeError(self.path, self.run.id, redact(reason))
        error.__cause__ = cause
        return error


class Frame:
    """One pass through one graph: the run's own, or a nested one."""

    def __init__(self, site: Site, values: dict[str, Any], *, is_saved: bool) -> None:
        self.site = site
        self.values = values
        """The inputs and outputs that this process made, as opposed to restored ones."""
        self.is_saved = is_saved
        self.error: NodeError | None = None
        self.flow: object = None
        """Where a flow stands, once one of its nodes has run in this process."""
        self.busy = _Roll()
        self.unsaved = _Roll()
        """The steps that have ended, but whose output LangGraph has not taken yet."""

    def config(
        self, program: Program, also_tell: Callable[[str], None] | None = None
    ) -> RunnableConfig:
        """What LangGraph is given. `also_tell` is the caller's own hook for nodes that end."""

        def taken(name: str) -> None:
            if also_tell is not None:
                also_tell(name)
            self.unsaved.discard(name)

        # This sizes LangGraph's pool of threads. The run's own limit is its slots, and a step that
        # waits for a model or a nested graph holds a thread but no slot.
        threads = 4 * self.site.slots.size + 1
        config: RunnableConfig = {
            CONF: {FRAME: self, CONFIG_KEY_NODE_FINISHED: taken},
            "max_concurrency": threads,
        }
        if program.flow:  # a `for` takes a step for each call, and a `while` has its own limit
            config["recursion_limit"] = sys.maxsize
        return config

    def fail(self, error: NodeError) -> None:
        """Note a step's failure. Its siblings go on only if a checkpointer keeps their work."""
        self.error = self.error or error
        if not self.is_saved:
            self._stop()

    def abandon(self) -> None:
        """The caller has left, so even a reply that is on its way is of no use."""
        self.site.run.is_abandoned = True
        self._stop()

    def _stop(self) -> None:
        self.site.group.stopped = True
        if not self.site.path:
            self.site.driver.stop()

    async def settle(self) -> None:
        """Wait for the steps under way. LangGraph drops whatever ends after the first error."""
        await self.site.driver.wait(self.busy.emptied())
        await self.site.driver.wait(self.unsaved.emptied(), _SAVE_SECONDS)


class _Roll:
    """A set of steps whose emptying can be waited for."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._waiting: list[Future[None]] = []
        self._lock = threading.Lock()

    def add(self, name: str) -> None:
        with self._lock:
            self._names.add(name)

    def discard(self, name: str) -> None:
        with self._lock:
            self._names.discard(name)
            while self._waiting and not self._names:
                self._waiting.pop().set_result(None)

    def emptied(self) -> Future[None]:
        future: Future[None] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            self._waiting.append(future)
        self.discard("")
        return future
