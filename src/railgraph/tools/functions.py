"""Makes a tool of a Python function: its schema comes from the signature and the docstring."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NotRequired

import docstring_parser
from pydantic import ConfigDict, Field, PydanticUserError, ValidationError
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from railgraph.core import hints
from railgraph.core.contracts import Contract, MismatchError, explain
from railgraph.core.errors import ConfigError
from railgraph.core.hints import Hint, Namespace
from railgraph.core.markers import FromContext, unmarked
from railgraph.core.names import listed
from railgraph.tools.injecting import injection_of, of_state
from railgraph.tools.langchain import with_ambient
from railgraph.tools.schemas import LeanGenerator
from railgraph.tools.specs import KEY, Arguments, Invocation, Resource, ToolSpec

_EMPTY = inspect.Parameter.empty


def function_tool(
    name: str,
    fn: Callable[..., Any],
    config: Mapping[str, object],
    names: Namespace,
    *,
    has_state: bool = False,
) -> ToolSpec:
    """Raises a `ConfigError` that goes on from the tool's name, if it cannot be one."""
    try:
        signature = hints.signature(fn)
    except (TypeError, ValueError):
        raise ConfigError("has no signature; wrap it in a function of your own") from None
    inner = hints.innermost(fn)
    if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
        raise ConfigError("is a generator, which would not run when it is called; return a list")
    named = {
        one.name: one
        for one in signature.parameters.values()
        if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    }
    fixed = _configured(signature, named, config)
    is_ambient = "config" in named and "RunnableConfig" in str(named["config"].annotation)
    doc = docstring_parser.parse(inspect.getdoc(getattr(fn, "func", fn)) or "")
    notes = {one.arg_name: one.description for one in doc.params}
    hidden = {*fixed, KEY, *getattr(fn, "keywords", ())}  # a `partial` has settled its keywords
    fields, resources, injected = {}, [], {}
    for one in (named[key] for key in named if key not in hidden):
        hint, marker = unmarked(_read(one.annotation, inner, names))
        is_required = one.default is _EMPTY
        if marker is FromContext:
            resources.append(Resource(one.name, hint, one.default))
        elif found := injection_of(one.name, hint, is_required=is_required, has_state=has_state):
            injected[one.name] = found
        else:
            fields[one.name] = _field(hint, one.default, notes.get(one.name))
    make: Any = TypedDict
    shape = make(name, fields)
    shape.__pydantic_config__ = ConfigDict(extra="forbid")
    try:
        adapter = Contract(shape, names).adapter
        parameters = adapter.json_schema(schema_generator=LeanGenerator)
    except PydanticUserError as error:
        raise ConfigError(
            f"has a parameter that JSON cannot carry ({str(error).partition('. ')[0]}); give it "
            "in `config`, or mark it Annotated[T, FromContext]"
        ) from None
    parameters.pop("title", None)

    def parse(given: Arguments) -> Arguments:
        try:
            return dict(adapter.validate_json(json.dumps(given), strict=True))
        except ValidationError as error:
            raise MismatchError(explain(error)) from None

    def invoke(call: Invocation) -> Any:
        values = {**call.arguments, **fixed, **call.injected}
        values |= {KEY: call.key} if KEY in named else {}
        values |= {key: call.id for key, one in injected.items() if one.kind == "call_id"}
        values |= {one.name: call.resources.get(one.name, one.default) for one in resources}
        if "config" in fixed:
            values["config"] = with_ambient(fixed["config"]) if is_ambient else {**fixed["config"]}
        first = [key for key, one in named.items() if one.kind is one.POSITIONAL_ONLY]
        return fn(*[values.pop(key, named[key].default) for key in first], **values)

    try:
        output = Contract(_read(signature.return_annotation, inner, names), names)
    except ConfigError:  # imported only for the type checker
        output = None
    return ToolSpec(
        name,
        (doc.description or "").strip(),
        parameters,
        parse,
        invoke,
        invoke if inspect.iscoroutinefunction(inner) else None,
        output,
        tuple(resources),
        injected=of_state(injected),
    )


def _configured(
    signature: inspect.Signature, named: Mapping[str, object], config: Mapping[str, object]
) -> Arguments:
    """Each key goes to the parameter of its name, and the whole of it to one called `config`."""
    fixed = {key: value for key, value in config.items() if key in named}
    if "config" in named:
        return {"config": config} | fixed
    if any(one.kind is one.VAR_KEYWORD for one in signature.parameters.values()):
        return dict(config)
    if lost := config.keys() - fixed.keys():
        raise ConfigError(
            f"has no parameter for {listed(sorted(lost))} of its config; add one of that name, "
            "or one called `config`"
        )
    return fixed


def _read(written: object, fn: Any, names: Namespace) -> Hint:
    try:
        return Any if written is _EMPTY else hints.evaluate(written, hints.scope_of(fn), names)
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise ConfigError(f"has an annotation that cannot be read: {error}") from None


def _field(hint: Hint, default: Any, note: str | None) -> Hint:
    if note:
        hint = Annotated[hint, Field(description=note)]
    if default is _EMPTY:
        return hint
    field = default if isinstance(default, FieldInfo) else Field(default=default)
    optional: Any = NotRequired
    return Annotated[hint, field] if field.is_required() else optional[Annotated[hint, field]]
