"""Makes a tool of a LangChain tool, without importing LangChain."""

from __future__ import annotations

import contextlib
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from railgraph.core import hints
from railgraph.core.contracts import MismatchError, explain
from railgraph.core.errors import ConfigError, OutputError
from railgraph.core.names import listed
from railgraph.tools.declaring import ToolEffect
from railgraph.tools.injecting import (
    Injection,
    injection_of,
    is_command,
    is_tool_message,
    of_state,
    result_in,
)
from railgraph.tools.schemas import SchemaContract
from railgraph.tools.specs import KEY, Arguments, Invocation, ToolSpec


def is_langchain_tool(target: object) -> bool:
    bases = ((cls.__module__.partition(".")[0], cls.__name__) for cls in type(target).__mro__)
    return ("langchain_core", "BaseTool") in bases


def langchain_tool(
    name: str,
    tool: Any,
    config: Mapping[str, object],
    *,
    wants_value: bool = False,
    has_state: bool = False,
) -> ToolSpec:
    """A key of `config` goes to the argument of its name, and all go to `configurable`.

    The result is the text that LangChain makes for a model, unless `wants_value`.
    """
    is_raw = wants_value and _needs_no_message(tool)
    shape = tool.tool_call_schema
    if tool.args_schema is None and [*tool.args] == ["tool_input"]:  # the classic `Tool`
        shape = {"properties": tool.args, "required": ["tool_input"]}
    is_model = hints.is_subclass(shape, BaseModel)
    if not is_model and not isinstance(shape, dict):
        raise ConfigError("has a pydantic 1 schema; give it one of pydantic 2")
    whole = shape.model_json_schema() if is_model else shape
    taken = {*whole.get("properties", ()), *getattr(tool.args_schema, "model_fields", ())}
    injected = dict(_injected(tool, {*config, KEY}, has_state))
    fixed = {key: value for key, value in config.items() if key in taken}
    hidden = {*fixed, KEY, *injected}
    parameters = {key: held for key, held in whole.items() if key not in ("title", "description")}
    parameters |= {
        "type": "object",
        "properties": {k: v for k, v in whole.get("properties", {}).items() if k not in hidden},
        "required": [key for key in whole.get("required", ()) if key not in hidden],
    }
    parameters.setdefault("additionalProperties", False)
    check = _model_check(shape, hidden) if is_model else SchemaContract(parameters).parse

    def parse(given: Arguments) -> Arguments:
        is_closed = parameters["additionalProperties"] is False
        unknown = given.keys() - parameters["properties"].keys() if is_closed else hidden & {*given}
        if unknown:
            raise MismatchError(f"it has no argument {listed(sorted(unknown))}")
        return check(given)

    def request(call: Invocation) -> tuple[Arguments, Arguments]:
        arguments = {**call.given, **fixed, **call.injected}
        arguments |= {KEY: call.key} if KEY in taken else {}
        asked: Arguments = {"type": "tool_call", "name": name, "args": arguments}
        asked["id"] = None if is_raw else call.id
        return asked, with_ambient({**config, KEY: call.key})

    def invoke(call: Invocation) -> Any:
        return ainvoke(call) if is_only_async else _content(tool.invoke(*request(call)), is_raw)

    async def ainvoke(call: Invocation) -> Any:
        return _content(await tool.ainvoke(*request(call)), is_raw)

    has_coroutine = getattr(tool, "coroutine", None) is not None
    is_only_async = has_coroutine and getattr(tool, "func", None) is None
    return ToolSpec(
        name,
        tool.description,
        parameters,
        parse,
        invoke,
        ainvoke if has_coroutine else None,
        effect=_label(tool.metadata or {}),
        injected=of_state(injected),
    )


def with_ambient(values: Arguments) -> Arguments:
    from langchain_core.runnables.config import ensure_config

    # LangChain copies plain values of `configurable` into the metadata that tracers are sent,
    # unless the metadata has the key already.
    masked = dict.fromkeys(values.keys() - {KEY}, "[config]")
    around = ensure_config()
    return {
        "configurable": {**around["configurable"], **values},
        "metadata": {**around["metadata"], **masked},
    }


def _injected(tool: Any, supplied: set[str], has_state: bool) -> Iterator[tuple[str, Injection]]:
    """A schema that was given may lack them, and then only the function has them."""
    fields = getattr(tool.args_schema, "model_fields", {})
    taken = {
        name: (field.rebuild_annotation(), field.is_required())
        for name, field in fields.items()
        if field.alias not in supplied
    }
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
    with contextlib.suppress(NameError, TypeError, ValueError):  # as LangChain passes those over
        signature = inspect.signature(function, eval_str=True)  # noqa: TID251
        for one in signature.parameters.values():
            if one.name not in fields:
                taken[one.name] = one.annotation, one.default is one.empty
    for name, (hint, is_required) in ((k, v) for k, v in taken.items() if k not in supplied):
        if found := injection_of(name, hint, is_required=is_required, has_state=has_state):
            yield name, found


def _label(metadata: Mapping[str, Any]) -> ToolEffect | None:
    """The MCP adapter passes a server's hints on. That a tool only reads is not taken on trust."""
    if metadata.get("readOnlyHint"):
        return None
    if metadata.get("destructiveHint"):
        return "destructive"
    return "write" if metadata.get("readOnlyHint") is False else None


def _model_check(model: type[BaseModel], hidden: set[str]) -> Callable[[Arguments], Arguments]:
    from pydantic import create_model

    unchecked: Any = dict.fromkeys(hidden & model.model_fields.keys(), (Any, None))
    shown: type[BaseModel] = create_model(model.__name__, __base__=model, **unchecked)

    def check(given: Arguments) -> Arguments:
        try:
            parsed = shown.model_validate_json(json.dumps(given), strict=True)
        except ValidationError as error:
            raise MismatchError(explain(error)) from None
        return {key: value for key, value in parsed if key not in hidden}

    return check


def _needs_no_message(tool: Any) -> bool:
    """Without an id LangChain makes no message, and only a message says that a call failed."""
    fields = getattr(tool.args_schema, "model_fields", {}).values()
    takes_id = any("InjectedToolCallId" in repr(field.metadata) for field in fields)
    return not (takes_id or tool.handle_tool_error or tool.handle_validation_error)


def _content(message: Any, is_raw: bool) -> Any:
    if is_tool_message(message):
        return result_in(message)
    if is_raw or is_command(message):
        return message
    raise OutputError(f"it returned a `{type(message).__name__}`, which is no result")
