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
from railgraph.router.records import RequestLike, as_config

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
    limits, request_of = as_config(run_config), request_factory or _request_in

    def update(results: list[ToolResult]) -> dict[str, Any]:
        return {result_key: [*map(_serialized, results)] if serialize_results else results}

    def route(state: Any, config: Any) -> dict[str, Any]:
        _check_key(result_key, config)
        request = awaited(request_of(state))
        if not _keeps_plan(router, config):
            return update(router.invoke(request, limits))

        @task
        def schemarouter_plan() -> str:
            return json.dumps(router.plan(request).model_dump())

        return update(router.execute(json.loads(schemarouter_plan().result()), limits))

    async def aroute(state: Any, config: Any) -> dict[str, Any]:
        _check_key(result_key, config)
        request = await made if inspect.isawaitable(made := request_of(state)) else made
        if not _keeps_plan(router, config):
            return update(await router.ainvoke(request, limits))

        @task
        async def schemarouter_plan() -> str:
            return json.dumps((await router.aplan(request)).model_dump())

        return update(await router.aexecute(json.loads(await schemarouter_plan()), limits))

    return RunnableLambda(route, aroute, name="schema_router")


def _request_in(state: object) -> RequestLike:
    def held(key: str) -> Any:
        return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)

    request: RequestLike | None = held("schemarouter_request")
    if request is None and held("query") is None:
        raise InputError(
            "the state has neither `schemarouter_request` nor `query`; add one to the graph's "
            "state and its input, or pass `request_factory`"
        )
    return {"query": held("query"), "arguments": held("arguments")} if request is None else request


def _keeps_plan(router: SchemaRouter, config: Any) -> bool:
    """A resumed node starts again, and must run the plan that was approved, or paid for."""
    from langgraph._internal._constants import CONF, CONFIG_KEY_CHECKPOINTER

    is_resumable = bool(config.get(CONF, {}).get(CONFIG_KEY_CHECKPOINTER))
    return is_resumable and (router._guard.approve is not None or router._fill is not None)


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
