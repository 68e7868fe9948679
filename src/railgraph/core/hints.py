"""Reading type annotations: their members, fields, elements and names."""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import inspect
import re
import sys
import types
import typing
from collections import abc
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, Union, get_args

import typing_extensions
from pydantic import BaseModel
from typing_extensions import get_type_hints, is_typeddict

Hint: TypeAlias = Any
"""A type as it is written in an annotation."""

Namespace: TypeAlias = Mapping[str, Any]

_TYPING = ("typing", "types", "typing_extensions")

NoneType = type(None)
get_origin: Callable[[Hint], Any] = typing.get_origin  # its overloads misread an `Any`
_ALIASES = (typing_extensions.TypeAliasType, getattr(typing, "TypeAliasType", ()))
_QUALIFIERS = (Annotated, typing.Required, typing.NotRequired, typing_extensions.ReadOnly)

# From Python 3.14 an annotation is evaluated as it is read, and may name what does not exist yet.
_LENIENT = typing_extensions.Format.FORWARDREF
_LENIENTLY: dict[str, Any] = {"annotation_format": _LENIENT} if sys.version_info >= (3, 14) else {}


def signature(fn: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
    """As `inspect.signature`, with a name that is not defined left for `evaluate`."""
    return inspect.signature(fn, follow_wrapped=follow_wrapped, **_LENIENTLY)  # noqa: TID251


def annotations_of(owner: Any) -> dict[str, Hint]:
    """Those of a function or a class itself, with a name that is not defined left likewise."""
    return typing_extensions.get_annotations(owner, format=_LENIENT)


def is_routine(value: object) -> bool:
    """As `inspect.isroutine`, which from Python 3.14 counts a `partial` too."""
    return inspect.isroutine(value) and not isinstance(value, functools.partial)


def local_types(frame: types.FrameType) -> Namespace:
    """The types that are local to a function, or to those around it."""
    names: dict[str, Any] = {}
    # A postponed annotation may name a class of an enclosing function, which is gone by the
    # time that the annotation is read.
    outer: types.FrameType | None = frame
    while outer and outer.f_globals is frame.f_globals and outer.f_code.co_name != "<module>":
        if outer is frame or frame.f_code.co_qualname.startswith(outer.f_code.co_qualname):
            for name, value in outer.f_locals.items():
                if isinstance(value, type) or type(value).__module__ in _TYPING:
                    names.setdefault(name, value)
        outer = outer.f_back
    return names


def evaluate(hint: Hint, scope: dict[str, Any], names: Namespace | None = None) -> Hint:
    """`hint` with its strings and forward references looked up."""
    holder = types.SimpleNamespace(__annotations__={"hint": hint})
    return get_type_hints(holder, scope, dict(names or {}), include_extras=True)["hint"]


def innermost(fn: Any) -> Any:
    """The function in whose module the annotations were written."""
    fn = inspect.unwrap(fn)
    if isinstance(fn, functools.partial):
        return innermost(fn.func)
    return fn if inspect.isroutine(fn) or isinstance(fn, type) else type(fn).__call__


def scope_of(fn: Any) -> dict[str, Any]:
    module = sys.modules.get(getattr(fn, "__module__", ""))
    return getattr(fn, "__globals__", None) or getattr(module, "__dict__", {})


def unaliased(hint: Hint) -> Hint:
    """What `hint` stands for, if a `type` statement made it."""
    alias: Any = get_origin(hint) or hint
    if not isinstance(alias, _ALIASES):
        return hint
    pairs = zip(alias.__type_params__, get_args(hint), strict=False)
    return unaliased(substitute(alias.__value__, dict(pairs)))


def bare(hint: Hint) -> Hint:
    """`hint` without `Annotated`, qualifiers and aliases. A type variable counts as `Any`."""
    while True:
        hint = unaliased(hint)
        if get_origin(hint) in _QUALIFIERS:
            hint = get_args(hint)[0]
        elif isinstance(hint, TypeVar | str | typing.ForwardRef):
            return Any
        else:
            return NoneType if hint is None else hint


def members(hint: Hint) -> list[Hint]:
    """The alternatives of a union, or the type alone."""
    hint = bare(hint)
    if get_origin(hint) in (Union, types.UnionType):
        return [member for argument in get_args(hint) for member in members(argument)]
    return [hint]


def union(hints: Iterable[Hint]) -> Hint:
    found = tuple(hints)
    return Any if not found or any(bare(h) is Any for h in found) else Union[found]  # noqa: UP007


def generic(origin: Hint, *arguments: Hint) -> Hint:
    return types.GenericAlias(origin, arguments)


def split(hint: Hint) -> tuple[Hint, tuple[Hint, ...]]:
    """The class behind a type and its type arguments."""
    hint = bare(hint)
    while isinstance(hint, typing.NewType):
        hint = bare(hint.__supertype__)
    meta = vars(hint).get("__pydantic_generic_metadata__") if isinstance(hint, type) else None
    if meta and meta["origin"]:
        return meta["origin"], meta["args"]
    return get_origin(hint) or hint, get_args(hint)


def is_subclass(candidate: object, parent: Any) -> bool:
    try:
        return isinstance(candidate, type) and issubclass(candidate, parent)
    except TypeError:  # protocols and TypedDicts refuse the question
        return parent in getattr(candidate, "__mro__", ())


def substitute(hint: Hint, values: Mapping[Any, Hint]) -> Hint:
    if isinstance(hint, TypeVar):
        return values.get(hint, hint)
    variables = getattr(hint, "__parameters__", ()) if get_origin(hint) else ()
    return hint[tuple(values.get(v, v) for v in variables)] if variables and values else hint


def arguments_as(hint: Hint, base: type) -> tuple[Hint, ...]:
    """The type arguments that `hint` passes to a generic base class; empty where unknown."""
    cls, arguments = split(hint)
    if cls is base:
        return arguments
    if is_subclass(cls, str):
        return (str,)
    if is_subclass(cls, bytes) or cls is range:
        return (int,)
    if is_typeddict(cls):
        return (str, union(fields(hint).values()))[: 2 if is_subclass(base, abc.Mapping) else 1]
    if cls is tuple:
        return (union(a for a in arguments if a is not Ellipsis),)
    if cls is collections.Counter:
        arguments = (*arguments, int) if arguments else ()
    if getattr(cls, "__module__", "") in ("builtins", "collections", "collections.abc"):
        return arguments[: 2 if is_subclass(base, abc.Mapping) else 1]
    values = dict(zip(getattr(cls, "__parameters__", ()), arguments, strict=False))
    for parent in vars(cls).get("__orig_bases__", cls.__bases__):
        if is_subclass(split(parent)[0], base):
            return arguments_as(substitute(parent, values), base)
    return ()


def aliases_in(hint: Hint) -> Iterator[Hint]:
    """The aliases that are written in `hint`, without their arguments."""
    if isinstance(alias := get_origin(hint) or hint, _ALIASES):
        yield alias
    yield from (found for argument in get_args(hint) for found in aliases_in(argument))


def is_record(hint: Hint) -> bool:
    """Whether the type lists its fields: a pydantic model, dataclass, TypedDict or NamedTuple."""
    cls = split(hint)[0]
    return isinstance(cls, type) and (
        issubclass(cls, BaseModel)
        or dataclasses.is_dataclass(cls)
        or is_typeddict(cls)
        or (issubclass(cls, tuple) and hasattr(cls, "_fields"))
    )


def fields(hint: Hint, names: Namespace | None = None) -> dict[str, Hint]:
    """The annotated fields of a class. A field whose type cannot be looked up is `Any`."""
    if is_subclass(model := bare(hint), BaseModel):
        return {name: field.annotation for name, field in model.model_fields.items()}
    cls, arguments = split(hint)
    values = dict(zip(getattr(cls, "__parameters__", ()), arguments, strict=False))
    found = {}
    for owner in reversed(getattr(cls, "__mro__", ())):
        scope = getattr(sys.modules.get(owner.__module__), "__dict__", {})
        local = {**(names or {}), owner.__name__: owner}
        for name, written in annotations_of(owner).items():
            try:
                found[name] = substitute(evaluate(written, scope, local), values)
            except (NameError, TypeError):
                found[name] = Any
    return found


def required_keys(hint: Hint, names: Namespace | None = None) -> set[str]:
    """The keys that a TypedDict must have. Its own list is wrong under postponed annotations."""
    declared = split(hint)[0].__required_keys__
    required = set()
    for name, field in fields(hint, names).items():
        while get_origin(field) in (Annotated, typing_extensions.ReadOnly):
            field = get_args(field)[0]
        origin = get_origin(field)
        if origin is typing.Required or (name in declared and origin is not typing.NotRequired):
            required.add(name)
    return required


def walk(hint: Hint, names: Namespace | None = None) -> Iterator[Hint]:
    """Every type that a value of this type may hold, itself included; models are not entered."""
    seen: list[Hint] = []
    pending = [hint]
    while pending:
        current = bare(pending.pop())
        if current in seen:
            continue
        seen.append(current)
        yield current
        if get_origin(current) is not Literal:
            pending += get_args(current)
        if is_record(current) and not is_subclass(current, BaseModel):
            pending += fields(current, names).values()


def show(hint: Hint, arrange: Callable[[Iterable[str]], Iterable[str]] = list) -> str:
    """A type as its user would write it. `arrange` orders the choices of a union or a literal."""
    origin, arguments = get_origin(hint), get_args(hint)
    inner = functools.partial(show, arrange=arrange)
    if hint is None or hint is NoneType:
        return "None"
    if hint is Ellipsis:
        return "..."
    if origin in _QUALIFIERS:
        return inner(arguments[0])
    if origin in (Union, types.UnionType):
        return " | ".join(arrange(map(inner, arguments)))
    if origin is Literal:
        shown = (str(a) if isinstance(a, enum.Enum) else repr(a) for a in arguments)
        return f"Literal[{', '.join(arrange(shown))}]"
    if origin is not None and arguments:
        return f"{inner(origin)}[{', '.join(map(inner, arguments))}]"
    if isinstance(hint, list):
        return f"[{', '.join(map(inner, hint))}]"
    return re.sub(r"\w+\.<locals>\.", "", getattr(hint, "__name__", None) or repr(hint))
