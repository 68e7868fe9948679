"""Calls an agent's hooks, overrides and nodes, each once however often the run is resumed."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.runtime import get_runtime

from railgraph.core.drivers import TaskDriver, awaited, finish, in_thread
from railgraph.core.errors import ConfigError, NodeError, OutputError, StoppedError
from railgraph.engine.agents.fields import State, copy_of
from railgraph.engine.calls import call_user, remembered
from railgraph.engine.runs import Site
from railgraph.ir.agents import Code

Ask = Callable[[Mapping[str, Any]], Coroutine[Any, Any, State]]
Reading = Callable[[Any, Any], Any]
"""Gets what the code gave and the copy of the state that it had, and gives what is to be kept."""


@contextlib.contextmanager
def answerable(site: Site) -> Iterator[None]:
    """Make what goes wrong inside a failure of this site, unless it is one of a site below."""
    try:
        yield
    except (StoppedError, GraphBubbleUp):
        raise
    except Exception as error:
        if isinstance(error, NodeError) and error.run_id == site.run.id:
            raise
        raise site.failure(error) from error


async def call_code(
    site: Site, code: Code, state: Any, read: Reading, *first: Any, ask: Ask | None = None
) -> Any:
    """`first` goes before the state. With `ask`, it may call the `reasoning` that it wraps."""
    if isinstance(site.driver, TaskDriver):
        code = code.on_a_loop or code

    async def work() -> Any:
        handed = copy_of(state)
        call = functools.partial(invoke_code, code, *first, handed)
        try:
            if ask is None:
                return read(await call_user(site, call, code.is_async), handed)
            return read(await _around(site, call, code.is_async, ask), handed)
        except GraphInterrupt:
            raise OutputError(
                f"`{code.name}` called interrupt(), which an agent's own code cannot; to wait for "
                "a person, write Tool(approval=True), or add a stage with an Operator"
            ) from None

    return await remembered(site, code.name, work)


def invoke_code(code: Code, *arguments: Any) -> Any:
    more = {
        name: get_config() if kind == "config" else get_runtime()
        for name, kind in code.takes.items()
    }
    return code.call(*arguments, **more)


@dataclass(frozen=True, slots=True)
class _Way:
    """From an override of `reasoning` back to the run, which is on `loop` if it is async."""

    ask: Ask
    loop: asyncio.AbstractEventLoop | None


_WAY: ContextVar[_Way | None] = ContextVar("railgraph_reasoning", default=None)


async def _around(site: Site, call: Callable[[], Any], is_async: bool, ask: Ask) -> Any:
    """It holds none of the run's slots, since the model call inside it needs one."""
    is_on_loop = isinstance(site.driver, TaskDriver)
    site.check_running()
    token = _WAY.set(_Way(ask, asyncio.get_running_loop() if is_on_loop else None))
    try:
        if is_async and is_on_loop:
            return await call()
        return await site.driver.block(lambda: awaited(call()))
    finally:
        _WAY.reset(token)


def reason(state: Mapping[str, Any]) -> State:
    """One reply of the model, for an override of `reasoning`."""
    way = _way()
    if way.loop is None:
        return finish(way.ask(state))
    if _running_loop() is way.loop:
        raise ConfigError("in an `async def`, write `await super().areasoning(state)`")
    return asyncio.run_coroutine_threadsafe(way.ask(state), way.loop).result()


def areason(state: Mapping[str, Any]) -> Awaitable[State]:
    way = _way()
    if _running_loop() is way.loop:
        return way.ask(state)
    return asyncio.wrap_future(in_thread(lambda: reason(state)))


def _way() -> _Way:
    if (way := _WAY.get()) is None:
        raise ConfigError("`reasoning` asks the model only as the `reasoning` node of a run")
    return way


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
