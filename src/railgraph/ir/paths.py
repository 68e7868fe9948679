"""The type that is reached by following field names into a type."""

from __future__ import annotations

import functools
import inspect
from collections import abc
from collections.abc import Iterable
from typing import Any, Literal, get_args

from pydantic import BaseModel
from typing_extensions import is_typeddict

from railgraph.core import hints
from railgraph.core.hints import Hint, Namespace, get_origin
from railgraph.core.names import suggest


class Method:
    """Stands for the type of an attribute that has to be called."""


class PathError(Exception):
    """A type has no such field, or no elements."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.hint = hint


def follow(hint: Hint, path: Iterable[str], names: Namespace | None) -> Hint:
    """The type at the end of a path that every value of `hint` must have."""
    for name in path:
        found = [field_of(member, name, names) for member in hints.members(hint)]
        if Method in found:
            raise PathError(
                f"`{name}` is a method of `{hints.show(hint)}`, not a field",
                "name a field or a property.",
            )
        hint = hints.union(found)
    return hint


def field_of(hint: Hint, name: str, names: Namespace | None) -> Hint:
    """The type of a field, a key or a property of a type that is no union."""
    if get_origin(hint) is Literal:
        hint = type(get_args(hint)[0])
    cls = hints.split(hint)[0]
    if cls in (Any, object) or not isinstance(cls, type):
        return Any
    if cls is hints.NoneType:
        raise PathError(
            f"the value may be `None`, which has no field `{name}`",
            "add a node that deals with `None` first.",
        )
    declared = hints.fields(hint, names)
    if name in declared:
        return declared[name]
    if issubclass(cls, abc.Mapping) and not is_typeddict(cls):
        return (*hints.arguments_as(hint, abc.Mapping), Any, Any)[1]
    member: Any = next((vars(owner)[name] for owner in cls.__mro__ if name in vars(owner)), Method)
    if isinstance(member, property | functools.cached_property):
        return _returned_by(member.fget if isinstance(member, property) else member.func, names)
    if member is not Method:
        is_data = inspect.isdatadescriptor(member) or not hints.is_routine(member)
        return Any if is_data else Method
    if _is_open(cls):
        return Any
    raise PathError(
        f"`{hints.show(hint)}` has no field `{name}`",
        suggest(name, declared, "its fields are") if declared else "it has no fields.",
    )


def element_of(hint: Hint) -> Hint:
    """What a fan-out takes from a collection: its elements, or a mapping's values."""
    found = []
    for member in hints.members(hint):
        cls = hints.split(member)[0]
        if cls is Any:
            found.append(Any)
        elif cls is hints.NoneType:
            raise PathError("may be `None`", "give an empty list in place of `None`.")
        elif hints.is_subclass(cls, abc.Mapping):
            found.append((*hints.arguments_as(member, abc.Mapping), Any, Any)[1])
        elif hints.is_subclass(cls, abc.Iterable) and not hints.is_subclass(
            cls, (str, bytes, BaseModel)
        ):
            found.append((*hints.arguments_as(member, abc.Iterable), Any)[0])
        else:
            raise PathError("is no collection", "name a list, a tuple, a set or a dict.")
    return hints.union(found)


def _is_open(cls: type) -> bool:
    """Whether instances may have attributes that the class does not declare."""
    if issubclass(cls, BaseModel):
        return cls.model_config.get("extra") == "allow"
    if hints.is_record(cls):
        return hasattr(cls, "__post_init__") or hasattr(cls, "__getattr__")
    return cls.__dictoffset__ != 0 or hasattr(cls, "__getattr__")


def _returned_by(getter: Any, names: Namespace | None) -> Hint:
    try:
        return hints.evaluate(hints.annotations_of(getter)["return"], getter.__globals__, names)
    except (AttributeError, KeyError, NameError, TypeError):
        return Any
