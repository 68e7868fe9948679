"""The sources that are code in this process: functions, LangChain tools, and a bare schema's."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from pydantic import PydanticUserError

from railgraph.core import hints
from railgraph.core.contracts import Contract, MismatchError, brief
from railgraph.core.errors import ConfigError
from railgraph.core.hints import Namespace, innermost
from railgraph.core.names import listed
from railgraph.core.secrets import secrets_in
from railgraph.router.bindings import binding_of, bound_by
from railgraph.router.plain import as_arguments
from railgraph.router.sources import CALL, Operation
from railgraph.tools.declaring import Tool
from railgraph.tools.functions import function_tool
from railgraph.tools.langchain import is_langchain_tool, langchain_tool
from railgraph.tools.schemas import Schema, SchemaContract
from railgraph.tools.specs import Arguments, Invocation, ToolSpec

_OPENERS = (
    *("additionalProperties", "patternProperties", "unevaluatedProperties"),
    *("allOf", "anyOf", "oneOf", "$ref", "if", "dependentSchemas", "dependencies"),
)
_KEYWORDS = ("type", "properties", "required", "$schema", *_OPENERS)


def of_function(name: str, fn: Any, names: Namespace) -> Operation:
    """Raises a `ConfigError` that goes on from the tool's name."""
    if is_langchain_tool(fn):
        spec = langchain_tool(name, fn, {}, wants_value=True)
        code = _code_of(fn)

        def drift() -> str | None:
            return None if _code_of(fn) == code else "its function has been replaced"

        return Operation(replace(spec, name=CALL, drift=drift), binding_of(code))
    if isinstance(fn, Tool):
        raise ConfigError("is a Tool; give its function, and put its limits in the policy")
    if not callable(fn):
        raise ConfigError(f"is a `{type(fn).__name__}`; give a function or a LangChain tool")
    spec = function_tool(name, fn, {}, names)
    if wanted := [one.name for one in spec.resources if one.default is inspect.Parameter.empty]:
        raise ConfigError(f"takes {listed(wanted)} from a context; bind it with functools.partial")
    spec = replace(spec, name=CALL, secrets=_secrets_of(fn))
    return Operation(spec, binding_of(fn), functools.partial(_schema_of, spec.output))


def of_schema(parameters: object, invoke: Callable[..., Any] | None, output: object) -> Operation:
    schema = _schema("parameters", {} if parameters is None else parameters)
    if schema and schema.keys().isdisjoint(_KEYWORDS):
        raise ConfigError(
            f'needs a JSON Schema for `parameters`, as in {{"type": "object", "properties": ...}}, '
            f"but it has only {listed(schema)}"
        )
    schema = {"type": "object", **schema}
    if schema["type"] != "object":
        raise ConfigError(f"needs parameters of the type `object`, not {brief(schema['type'])}")
    if "properties" in schema and not any(key in schema for key in _OPENERS):
        # Otherwise a misspelt optional argument would be dropped without a word.
        known: Schema = {name: {} for name in schema.get("required", ())} | schema["properties"]
        schema |= {"properties": known, "additionalProperties": False}
    if invoke is not None and not callable(invoke):
        raise ConfigError(f"needs a function for `invoke`, not a `{type(invoke).__name__}`")
    if invoke is not None and inspect.isasyncgenfunction(innermost(invoke)):
        raise ConfigError("is a generator, which would not run when it is called; return a list")
    result = None if output is None else _schema("output", output)
    call: Callable[[Invocation], Any] = _calling(invoke, schema) if invoke else unbound
    spec = ToolSpec(
        CALL,
        "",
        schema,
        _parser(schema, invoke),
        call,
        call if invoke and inspect.iscoroutinefunction(innermost(invoke)) else None,
        None if result is None else SchemaContract(result),
        secrets=_secrets_of(invoke),
    )
    return Operation(spec, binding_of(invoke), lambda: result)


def unbound(call: Invocation) -> None:
    """The invoker of a tool that is there only to be searched and planned for."""
    raise ConfigError("it was added with no `invoke`")


def _schema(role: str, given: Any) -> Schema:
    if not isinstance(given, Mapping):
        raise ConfigError(f"needs a JSON Schema, as a dict, for `{role}`, not {brief(given)}")
    try:
        schema = as_arguments(given)
    except MismatchError as error:
        raise ConfigError(f"has `{role}` that is not JSON: {error}") from None
    for key, kind in (("properties", dict), ("required", list)):
        if not isinstance(schema.get(key, kind()), kind):
            raise ConfigError(f"needs a {kind.__name__} for the `{key}` of `{role}`")
    if not all(isinstance(name, str) for name in schema.get("required", ())):
        raise ConfigError(f"needs a list of names for the `required` of `{role}`")
    return schema


def _code_of(tool: Any) -> object:
    return getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run


def _parser(schema: Schema, invoke: object) -> Callable[[Arguments], Arguments]:
    """An open schema would let an argument replace what a `partial` has settled."""
    bound = invoke.keywords.keys() if isinstance(invoke, functools.partial) else set()
    settled, parse = bound - schema.get("properties", {}).keys(), SchemaContract(schema).parse

    def check(given: Arguments) -> Arguments:
        if taken := settled & given.keys():
            raise MismatchError(f"it has no argument {listed(sorted(taken))}")
        parsed: Arguments = parse(given)
        return parsed

    return check


def _calling(invoke: Callable[..., Any], schema: Schema) -> Callable[[Invocation], Any]:
    """A function whose one required parameter is none of the arguments gets them as a dict."""
    try:
        parameters = hints.signature(invoke).parameters.values()
    except (TypeError, ValueError):
        return lambda call: invoke(**_copy(call))
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    required = [p.name for p in positional if p.default is p.empty]
    if len(required) == 1 and required[0] not in schema.get("properties", ()):
        return lambda call: invoke(_copy(call))
    return lambda call: invoke(**_copy(call))


def _copy(call: Invocation) -> Arguments:
    return as_arguments(call.arguments)  # a second attempt must not see what the first changed


def _secrets_of(fn: object) -> tuple[str, ...]:
    if not isinstance(fn, functools.partial):
        return ()
    return tuple(secrets_in(bound_by(fn)))


def _schema_of(output: Contract | None) -> Schema | None:
    if output is None:
        return None
    try:
        return output.adapter.json_schema(mode="serialization", by_alias=False)
    except (PydanticUserError, NameError):  # a type that JSON cannot carry
        return None
