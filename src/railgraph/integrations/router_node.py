"""A `SchemaRouter` as a node of any `StateGraph`. LangGraph is imported when a node is made."""

from __future__ import annotations

import inspect
import json
import warnings
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

from railgraph.core.contracts import MismatchError, brief
from railgraph.core.drivers import awaited
from railgraph.core.errors import ConfigError, InputError
from railgraph.router import InvalidResultError, RunConfig, SchemaRouter, ToolResult
from railgraph.router.plain import as_stored
from railgraph.router.records import RequestLike, as_config, as_request

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable


def to_langgraph_node(
    router: SchemaRouter,
    *,
    request_factory: Callable[[Any], RequestLike | Awaitable[RequestLike]] | None = None,
    result_key: str = "schemarouter_results",
    serialize_results: bool = True,
    run_config: RunConfig | None = None,
) -> Runnable[Any, dict[str, Any]]:
    """A node, sync and async, that runs the state's request and writes a list of results.

    The request is `request_factory(state)`, or else the state's `schemarouter_request`, or else
    its `query` and `arguments`. Results are plain JSON unless `serialize_results` is false.
    """
    from langchain_core.runnables import RunnableLambda
    from langgraph.func import task

    rules = {
        "router": (router, isinstance(router, SchemaRouter), "a SchemaRouter"),
        "request_factory": (
            request_factory,
            request_factory is None or callable(request_factory),
            "a function of the state",
        ),
        "result_key": (result_key, isinstance(result_key, str) and result_key, "a state key"),
        "serialize_results": (serialize_results, isinstance(serialize_results, bool), "a bool"),
    }
    for name, (given, holds, rule) in rules.items():
        if not holds:
            raise ConfigError(f"`{name}` must be {rule}, not {brief(given)}")
    limits = as_config(run_config)

    def request_of(state: Any, config: Any) -> Any:
        return request_factory(state) if request_factory else _request_in(state, result_key, config)

    def update(results: list[ToolResult]) -> dict[str, Any]:
        return {result_key: [*map(_serialized, results)] if serialize_results else results}

    def route(state: Any, config: Any) -> dict[str, Any]:
        _check_key(result_key, config)
        request = awaited(request_of(state, config))
        if not _keeps_plan(router, config):
            return update(router.invoke(request, limits))

        @task
        def schemarouter_plan() -> str:
            _drop_answer(config)
            return json.dumps(router.plan(request).model_dump())

        return update(router.execute(json.loads(schemarouter_plan().result()), limits))

    async def aroute(state: Any, config: Any) -> dict[str, Any]:
        _check_key(result_key, config)
        request = await made if inspect.isawaitable(made := request_of(state, config)) else made
        if not _keeps_plan(router, config):
            return update(await router.ainvoke(request, limits))

        @task
        async def schemarouter_plan() -> str:
            _drop_answer(config)
            return json.dumps((await router.aplan(request)).model_dump())

        return update(await router.aexecute(json.loads(await schemarouter_plan()), limits))

    return RunnableLambda(route, aroute, name="schema_router")


def _held(state: object, key: str) -> Any:
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def _request_in(state: object, result_key: str, config: Any) -> RequestLike:
    query = _held(state, "query")
    request: RequestLike | None = _held(state, "schemarouter_request")
    if request is None and query is None:
        raise InputError(
            "the state has neither `schemarouter_request` nor `query`; add one to the graph's "
            "state and its input, or pass `request_factory`"
        )
    if request is None:
        return {"query": query, "arguments": _held(state, "arguments")}
    is_later_turn = _has_checkpointer(config) and _held(state, result_key)
    if is_later_turn and query not in (None, as_request(request).query):
        warnings.warn(
            "`schemarouter_request` is used, not `query`, but it may be left from an earlier turn; "
            "set one of them to None, or pass `request_factory`",
            stacklevel=2,
        )
    return request


def _keeps_plan(router: SchemaRouter, config: Any) -> bool:
    """A resumed node starts again, and must run the plan that was approved, or paid for."""
    has_stake = router._guard.approve is not None or router._fill is not None
    return has_stake and _has_checkpointer(config)


def _has_checkpointer(config: Any) -> bool:
    from langgraph._internal._constants import CONF, CONFIG_KEY_CHECKPOINTER

    return bool(config.get(CONF, {}).get(CONFIG_KEY_CHECKPOINTER))


def _drop_answer(config: Any) -> None:
    """An answer that is older than the plan was given to another, as before an `update_state`."""
    from langgraph._internal._constants import CONF, CONFIG_KEY_SCRATCHPAD

    config[CONF][CONFIG_KEY_SCRATCHPAD].get_null_resume(True)


def _check_key(key: str, config: Any) -> None:
    """LangGraph drops an update of a key that the state lacks, without a word."""
    from langgraph._internal._constants import CONF, CONFIG_KEY_READ

    try:
        if read := config.get(CONF, {}).get(CONFIG_KEY_READ):
            read([key], False)
    except KeyError:
        message = f"the graph's state has no `{key}`, so the router's results will not be kept"
        warnings.warn(f"{message}; add it, or pass `result_key`", stacklevel=2)


def _serialized(result: ToolResult) -> Any:
    try:
        return as_stored(dict(result))
    except MismatchError as error:
        raise InvalidResultError(
            f"`{result.tool}` was called, but its result cannot be put in the state: {error}; "
            "return plain data, or pass serialize_results=False",
            result.data,
        ) from None
