"""Makes one run and times its nodes, or goes on with the stored run of that id."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from railgraph.core.drivers import Driver, TaskDriver
from railgraph.core.errors import StoppedError, TakenError, node_of
from railgraph.core.spans import Span
from railgraph.core.usage import Usage
from railgraph.engine.graph import Graph
from railgraph.engine.results import Result
from railgraph.engine.running import Begun, ResumeOptions


@dataclass(slots=True)
class Attempt:
    """Also the watcher of its run. It has a `result` or an `error`."""

    result: Result | None = None
    error: BaseException | None = None
    usage: Usage = field(default_factory=Usage)
    is_reused: bool = False
    seconds: float = 0.0
    _spans: dict[Span, None] = field(default_factory=dict)

    def changed(self, span: Span) -> None:
        if span.kind in ("node", "agent", "code"):
            self._spans[span] = None

    def node_seconds(self) -> Mapping[str, list[float]]:
        """Each time that a node ran. An agent's span may lie within one of the same name."""
        found: dict[str, list[float]] = {}
        for span in [*self._spans]:
            is_repeat = span.parent in self._spans and span.parent and span.parent.path == span.path
            if span.end is not None and span.status != "skipped" and not is_repeat:
                found.setdefault(node_of(span.path), []).append(span.end - span.start)
        return found


class Attempts:
    """The runs of one evaluation, which can be left all at once."""

    def __init__(self) -> None:
        self.is_left = False
        self._under_way: set[Begun] = set()
        self._lock = threading.Lock()

    async def make(
        self, driver: Driver, graph: Graph, run_id: str, input: object, options: ResumeOptions
    ) -> Attempt:
        made = await self._once(driver, graph, run_id, {} if input is None else input, options)
        if isinstance(made.error, TakenError):
            made = await self._once(driver, graph, run_id, None, options)
            made.is_reused = True
        return made

    def leave(self) -> None:
        """Calls under way still end and are stored, and no other starts."""
        with self._lock:
            self.is_left = True
            for begun in self._under_way:
                begun.start.leave()

    async def _once(
        self, driver: Driver, graph: Graph, run_id: str, input: object, options: ResumeOptions
    ) -> Attempt:
        made, began = Attempt(), time.perf_counter()
        begun = Begun(graph, type(driver), input, {**options, "run_id": run_id}, None, watcher=made)
        with self._lock:
            if self.is_left:
                raise StoppedError("the evaluation was stopped")
            self._under_way.add(begun)
        try:
            made.result = await begun.complete() if type(driver) is TaskDriver else begun.block()
        except (Exception, SystemExit) as error:
            made.error = error
        finally:
            with self._lock:
                self._under_way.remove(begun)
        made.seconds, made.usage = time.perf_counter() - began, begun.start.frame.site.meter.usage()
        return made
