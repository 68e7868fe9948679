"""Copying values, reaching into them, and writing them as JSON or text."""

from __future__ import annotations

import collections
import copy
import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from railgraph.core.libraries import is_users_class

T = TypeVar("T")

_ATOMS = frozenset({str, int, float, bool, bytes, type(None)})


def isolated(value: T) -> T:
    """A deep copy. What Python cannot copy, such as a lock or a socket, is shared."""
    if type(value) in _ATOMS:
        return value
    if _is_flat_model(value):
        return value.__copy__()  # type: ignore[attr-defined, no-any-return]
    try:
        return copy.deepcopy(value)
    except (TypeError, copy.Error):
        pass
    holder: Any = value
    if isinstance(value, list | dict):
        holder = copy.copy(value)
        for key in value if isinstance(value, dict) else range(len(value)):
            holder[key] = isolated(holder[key])
    elif isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        holder = copy.copy(value)
        for name, held in getattr(value, "__dict__", {}).items():
            holder.__dict__[name] = isolated(held)
    return holder  # type: ignore[no-any-return]


def _is_flat_model(value: Any) -> bool:
    """Whether its shallow copy, which is much quicker, is a deep one."""
    cls = type(value)
    return (
        getattr(cls, "__deepcopy__", None) is BaseModel.__deepcopy__
        and cls.__copy__ is BaseModel.__copy__
        and _ATOMS.issuperset(map(type, value.__dict__.values()))
        and not value.__pydantic_extra__
        and not getattr(value, "__pydantic_private__", None)
    )


def within(values: Iterable[Any]) -> Iterator[Any]:
    """These values and, once each, what is in the containers and the user's objects among them."""
    seen: set[int] = set()
    pending = collections.deque(values)
    while pending:
        held = pending.popleft()
        if type(held) in _ATOMS or id(held) in seen:
            continue
        seen.add(id(held))
        yield held
        if isinstance(held, dict | list | tuple | set | frozenset | collections.deque):
            pending += held.values() if isinstance(held, dict) else held
        elif not isinstance(held, type) and is_users_class(type(held)):
            pending += getattr(held, "__dict__", {}).values()


def reach(value: Any, path: Iterable[str]) -> Any:
    """Follow field names into a value: keys in a mapping, attributes elsewhere."""
    for name in path:
        value = value[name] if isinstance(value, Mapping) else getattr(value, name)
    return value


def jsonable(value: object, *, is_whole: bool = False) -> Any:
    """`value` in JSON's own types. What has no JSON form becomes its `str`.

    Unless `is_whole`, a subclass in a field of its parent's type shows only the parent's fields.
    """
    return to_jsonable_python(
        value,
        by_alias=False,
        inf_nan_mode="strings",
        fallback=_plain,
        polymorphic_serialization=is_whole or None,
    )


def as_text(value: object) -> str:
    """How a value reads in a prompt: text as it is, anything else as JSON."""
    plain = value if type(value) is str else jsonable(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    return (
        list(value)
        if isinstance(value, range | type({}.keys()) | type({}.values()))
        else str(value)
    )
