"""One pass through one graph, and how its steps end together."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONF, CONFIG_KEY_NODE_FINISHED

from railgraph.core.errors import (
    NodeError,
)
from railgraph.engine.ahead.errands import Errands
from railgraph.engine.runs import Site
from railgraph.ir.steps import Program

FRAME = "__pregel_railgraph_frame"
"""Where in `configurable` a node finds its `Frame`. The prefix keeps it out of debug streams."""
AFRESH = "__pregel_railgraph_afresh"
"""Tells a graph that a node invokes not to take an earlier call's run for its own."""

_SAVE_SECONDS = 10  # reached only if LangGraph itself fails to take a step's output


class Frame:
    """One pass through one graph: the run's own, or a nested one."""

    def __init__(self, site: Site, values: dict[str, Any], *, is_saved: bool) -> None:
        self.site = site
        self.values = values
        """The inputs and outputs that this process made, as opposed to restored ones."""
        self.is_saved = is_saved
        self.error: NodeError | None = None
        self.flow: object = None
        """Where a flow or a machine stands, once one of its nodes has run in this process."""
        self.lead: object = None
        """What starts its steps early, once one of its nodes has run."""
        self.edit: str | None = None
        """The last checkpoint that `update_state` made of it, once that has been looked up."""
        self.errands = Errands(site.driver)
        self.busy = _Roll()
        self.unsaved = _Roll()
        """The steps that have ended, but whose output LangGraph has not taken yet."""

    def config(
        self, program: Program | None, also_tell: Callable[[str], None] | None = None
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
        # A `for` takes a step for each call. A `while` and an agent have their own limits.
        if program is None or program.flow:
            config["recursion_limit"] = sys.maxsize
        return config

    def fail(self, error: NodeError) -> None:
        """Note a step's failure. Its siblings go on only if a checkpointer keeps their work."""
        self.error = self.error or error
        self.errands.stop()
        if not self.is_saved:
            self.stop()

    def abandon(self) -> None:
        """The caller has left, so even a reply that is on its way is of no use."""
        self.site.run.is_abandoned = True
        self.stop()

    async def close(self, error: BaseException | None) -> None:
        """Leave nothing behind. Early calls that are under way end, unless the caller has left."""
        is_left = error is not None and not isinstance(error, Exception)
        self.stop()
        await self.errands.close(cancels=is_left)

    def stop(self) -> None:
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
