"""What all the LangGraph nodes share: how they run, fail, read their values and report."""

from __future__ import annotations

import contextlib
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_DURABILITY,
    CONFIG_KEY_TASK_ID,
)
from langgraph.errors import GraphInterrupt

from railgraph.core.answers import Pending
from railgraph.core.contracts import Contract
from railgraph.core.drivers import finish
from railgraph.core.errors import NodeError, StoppedError, node_of
from railgraph.core.hints import Namespace
from railgraph.engine.ahead.feeds import Feed
from railgraph.engine.calls import blamed, reconfigure
from railgraph.engine.frames import FRAME, Frame
from railgraph.engine.intake import OMITTED
from railgraph.engine.runs import Site
from railgraph.ir.steps import NO_DEFAULT, Read

State = dict[str, Any]


class GraphNode(Runnable[State, State]):
    """Runs on a thread or on a loop, and lets its siblings end before it fails."""

    @abstractmethod
    async def update(self, frame: Frame, base: Site, state: State) -> State:
        """`base` is the site of the frame, at the place of this one task of LangGraph's."""

    def invoke(self, input: State, config: RunnableConfig | None = None, **kwargs: Any) -> State:
        return finish(self.ainvoke(input, config))

    async def ainvoke(
        self, input: State, config: RunnableConfig | None = None, **kwargs: Any
    ) -> State:
        assert config is not None and self.name is not None
        frame: Frame = config["configurable"][FRAME]
        base = frame.site
        if frame.is_saved:
            base = replace(base, place=config["configurable"][CONFIG_KEY_TASK_ID])
            own = {} if base.run.shared_saver else {CONFIG_KEY_DURABILITY: "async"}
            reconfigure({CONFIG_KEY_CHECKPOINTER: base.run.shared_saver, **own})
        frame.busy.add(visit := f"{self.name} {id(config)}")  # a `Send` runs a node several times
        try:
            if frame.error is None:
                update = await self.update(frame, base, input)
                if frame.is_saved:
                    frame.unsaved.add(self.name)
                return update
        except NodeError as error:
            frame.fail(error)
        except GraphInterrupt:
            frame.errands.is_open = False
            raise
        except StoppedError:
            if frame.error is None:
                raise
        finally:
            frame.busy.discard(visit)
        await frame.settle()
        # LangGraph raises the error of any one task, so each of them raises the first.
        assert frame.error is not None
        raise frame.error


@contextlib.contextmanager
def reported(site: Site) -> Iterator[Callable[[Any], None]]:
    """Emit the events of a node's start and end. What it gives is to be called with the output."""
    site.check_running()
    site.emit("node_started")
    started = time.perf_counter()

    def finished(output: Any) -> None:
        if site.run.listener is not None:
            seconds, usage = time.perf_counter() - started, site.meter.usage_of(site.path)
            site.emit("node_finished", value=output, usage=usage, seconds=seconds)

    try:
        yield finished
    except (NodeError, StoppedError) as error:
        reason = error.reason if isinstance(error, NodeError) else "stopped"
        site.emit("node_failed", text=reason, seconds=time.perf_counter() - started)
        raise
    except GraphInterrupt as pause:
        note_pause(site, pause)
        site.emit("node_paused", seconds=time.perf_counter() - started)
        raise


def note_pause(site: Site, pause: GraphInterrupt) -> None:
    for question in pause.args[0]:
        # Put in again, so that those of a fan-out end up in the order of its items.
        known = site.run.pending.pop(question.id, None)
        fresh = Pending(question.id, site.node, question.value, path=site.path)
        if inner := site.run.relayed.get(question.id):
            path = (*site.path, *inner.path)
            fresh = replace(inner, node=node_of(path), path=path)
        site.run.pending[question.id] = known or fresh


def values_of(
    reads: Iterable[tuple[Read, str]], names: Namespace, made: State, site: Site, state: State
) -> State:
    """`made` has the values that this process made, as opposed to restored ones."""
    values = {}
    for read, key in reads:
        if read.origin == "context":
            if key in site.run.context:
                values[read.name] = site.run.context[key]
        elif key in state and (read.origin == "node" or read.key not in state.get(OMITTED, ())):
            values[read.name] = state[key]
            if made.get(key, NO_DEFAULT) is not state[key] and not isinstance(state[key], Feed):
                # `update_state` may have put a dict where a model belongs.
                with blamed(site):
                    values[read.name] = Contract(read.hint, names).restore(state[key])
        elif read.default is not NO_DEFAULT:
            values[read.name] = read.default
    return values
