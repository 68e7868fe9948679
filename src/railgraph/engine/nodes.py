"""The LangGraph node that runs one step."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.errors import GraphInterrupt

from railgraph.core.contracts import Contract
from railgraph.core.drivers import finish
from railgraph.core.errors import NodeError
from railgraph.engine.calls import Work, blamed
from railgraph.engine.intake import OMITTED
from railgraph.engine.results import Pending
from railgraph.engine.runs import FRAME, Frame, Site, StoppedError
from railgraph.ir.steps import NO_DEFAULT, Read, Step

State = dict[str, Any]


class StepNode(Runnable[State, State]):
    """Reads the step's values from the state, does its work, and writes its one key."""

    def __init__(self, step: Step, work: Work, input_keys: Mapping[str, str]) -> None:
        self.name = step.name
        self._step = step
        self._work = work
        self.reads = [(r, input_keys[r.key] if r.origin == "input" else r.key) for r in step.reads]
        """Each read, with its key in the state."""

    def invoke(self, input: State, config: RunnableConfig | None = None, **kwargs: Any) -> State:
        return finish(self.ainvoke(input, config))

    async def ainvoke(
        self, input: State, config: RunnableConfig | None = None, **kwargs: Any
    ) -> State:
        assert config is not None
        frame: Frame = config["configurable"][FRAME]
        name = self._step.name
        frame.busy.add(name)
        try:
            if frame.error is None:
                output = await self._run(frame, input)
                if frame.is_saved:
                    frame.unsaved.add(name)
                return {name: output}
        except NodeError as error:
            frame.fail(error)
        except StoppedError:
            if frame.error is None:
                raise
        finally:
            frame.busy.discard(name)
        await frame.settle()
        # LangGraph raises the error of any one task, so each of them raises the first.
        assert frame.error is not None
        raise frame.error

    async def _run(self, frame: Frame, state: State) -> Any:
        name = self._step.name
        site = frame.site.at(name)
        site.check_running()
        site.emit("node_started")
        started = time.perf_counter()
        try:
            output = await self._work(site, self._values(frame, site, state))
        except (NodeError, StoppedError) as error:
            reason = error.reason if isinstance(error, NodeError) else "stopped"
            site.emit("node_failed", text=reason, seconds=time.perf_counter() - started)
            raise
        except GraphInterrupt as pause:
            for question in pause.args[0]:
                pending = Pending(question.id, site.node, question.value)
                site.run.pending.setdefault(question.id, pending)
            raise
        frame.values[name] = output
        if site.run.listener is not None:
            seconds, usage = time.perf_counter() - started, site.meter.usage_of(site.node)
            site.emit("node_finished", value=output, usage=usage, seconds=seconds)
        return output

    def _values(self, frame: Frame, site: Site, state: State) -> State:
        values = {}
        for read, key in self.reads:
            if read.origin == "context":
                if key in site.run.context:
                    values[read.name] = site.run.context[key]
            elif key in state and (read.origin == "node" or read.key not in state.get(OMITTED, ())):
                value = state[key]
                is_ours = frame.values.get(key, NO_DEFAULT) is value
                values[read.name] = value if is_ours else self._restored(site, read, value)
            elif read.default is not NO_DEFAULT:
                values[read.name] = read.default
        return values

    def _restored(self, site: Site, read: Read, value: Any) -> Any:
        """A checkpoint gives back a tuple as a list, and a class it cannot import as a dict."""
        with blamed(site):
            return Contract(read.hint, self._step.names).coerce(value)
