"""Work that runs outside any of LangGraph's tasks, until its graph node collects it."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import itertools
import threading
import uuid
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NoReturn

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal._constants import (
    CONF,
    CONFIG_KEY_CALL,
    CONFIG_KEY_CHECKPOINT_NS,
    CONFIG_KEY_SCRATCHPAD,
)
from langgraph.errors import GraphBubbleUp

from railgraph.core.drivers import Driver, TaskDriver, finish

if TYPE_CHECKING:
    from railgraph.engine.runs import Group

Job = Callable[[], Coroutine[Any, Any, Any]]
TAG = "railgraph:early"


class OutOfTurn(GraphBubbleUp):
    """It has called `interrupt()` or a LangGraph `@task`, which only work in its graph node."""


@dataclass(eq=False, slots=True)
class Errand:
    name: str
    group: Group
    ended: Future[None] = field(default_factory=Future)
    output: Any = None
    error: BaseException | None = None
    due: Future[None] = field(default_factory=Future)
    """Its graph node waits for it, so it is no longer early."""

    def fall_due(self) -> None:
        with contextlib.suppress(InvalidStateError):
            self.due.set_result(None)


class Errands:
    """Those of one pass through one graph."""

    def __init__(self, driver: Driver) -> None:
        self.trace: uuid.UUID | None = None
        """The id by which LangChain's callbacks know the graph's run."""
        self.before: Sequence[str] = ()
        self.after: Sequence[str] = ()
        """LangGraph's breakpoints, or `"*"`."""
        self.is_open = True
        self._driver, self._context = driver, contextvars.copy_context()
        self._started: list[tuple[Errand, threading.Thread | asyncio.Task[None]]] = []
        self._lock = threading.Lock()

    def start(
        self, name: str, step: int, group: Group, job: Job, like: Any, grace: float = 0
    ) -> Errand | None:
        """`like` is the config of any task of the graph, and `step` the number of the node's.

        The job begins after `grace` seconds, or when it is due.
        """
        errand, config = Errand(name, group), self._config(name, step, like)
        errand.ended.set_running_or_notify_cancel()
        is_async = isinstance(self._driver, TaskDriver)

        async def main() -> None:
            try:
                if grace:
                    await self._driver.wait(errand.due, grace)
                var_child_runnable_config.set(config)
                traced = _Traced(name, job) if getattr(config["callbacks"], "handlers", 0) else None
                if traced is None:
                    errand.output = await job()
                else:
                    errand.output = await traced.ainvoke({}) if is_async else traced.invoke({})
            except BaseException as error:
                errand.error, self.is_open = error, False
            errand.ended.set_result(None)

        with self._lock:
            if not self.is_open:
                return None
            worker: threading.Thread | asyncio.Task[None]
            if is_async:
                worker = asyncio.create_task(main(), context=self._context.copy())
            else:
                given = (finish, main())
                worker = threading.Thread(None, self._context.copy().run, "railgraph-early", given)
                worker.daemon = True
                worker.start()
            self._started.append((errand, worker))
        return errand

    @property
    def outputs(self) -> dict[str, Any]:
        done = (one for one, _ in self._started if one.ended.done() and one.error is None)
        return {one.name: one.output for one in done}

    def stop(self) -> None:
        """Start no more, and have the early ones end with the calls that they have begun."""
        with self._lock:
            self.is_open = False
        for errand, _ in self._started:
            errand.group.stopped |= not errand.due.done()

    async def close(self, *, cancels: bool) -> None:
        self.stop()
        tasks = [one for _, one in self._started if isinstance(one, asyncio.Task)]
        for _, worker in self._started:
            if isinstance(worker, threading.Thread):
                worker.join()
            elif cancels:
                worker.cancel()
        if tasks:
            await asyncio.gather(*tasks, return_exceptions=True)

    def _config(self, name: str, step: int, like: Any) -> Any:
        """What LangGraph would give the node, for callbacks and streams to tell whose it is."""
        conf, callbacks = like[CONF], like.get("callbacks")
        around = conf[CONFIG_KEY_CHECKPOINT_NS].rpartition("|")[0]
        namespace = f"{around}|{name}:{uuid.uuid4()}".lstrip("|")
        about = {
            "langgraph_node": name,
            "langgraph_step": step,
            "langgraph_triggers": (TAG,),
            "langgraph_path": ("__pregel_pull", name),
            "langgraph_checkpoint_ns": namespace,
            "checkpoint_ns": namespace,
        }
        if isinstance(callbacks, BaseCallbackManager):
            callbacks = callbacks.copy()
            callbacks.parent_run_id = self.trace
            callbacks.add_metadata(about)
            callbacks.tags = [*callbacks.inheritable_tags, TAG]
        pad = replace(
            conf[CONFIG_KEY_SCRATCHPAD],
            step=step,
            call_counter=_refuse,
            interrupt_counter=_refuse,
            subgraph_counter=itertools.count().__next__,
        )
        own = {
            CONFIG_KEY_CHECKPOINT_NS: namespace,
            CONFIG_KEY_SCRATCHPAD: pad,
            CONFIG_KEY_CALL: _refuse,
        }
        metadata = like.get("metadata", {}) | about
        return like | {"callbacks": callbacks, "metadata": metadata, CONF: conf | own}


class _Traced(Runnable[Any, Any]):
    """Gives the work a run of its own in LangChain's callbacks, under the node's name."""

    def __init__(self, name: str, job: Job) -> None:
        self.name, self._job = name, job

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._call_with_config(lambda _: finish(self._job()), input, config)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kw: Any) -> Any:
        async def work(_: object) -> Any:
            return await self._job()

        return await self._acall_with_config(work, input, config)


def _refuse(*given: object, **named: object) -> NoReturn:
    raise OutOfTurn
