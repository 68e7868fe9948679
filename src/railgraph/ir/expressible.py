"""Whether a model can be asked for a value of a type."""

from __future__ import annotations

import re
from collections import abc
from typing import Any

from pydantic import PydanticUndefinedAnnotation, PydanticUserError
from pydantic_core import SchemaError

from railgraph.core import hints
from railgraph.core.contracts import Contract
from railgraph.core.hints import Hint, Namespace


def why_inexpressible(hint: Hint, names: Namespace | None) -> str | None:
    """The reason why no JSON Schema describes the type, if there is one."""
    if hint is str:
        return None
    if hints.bare(hint) in (Any, object, hints.NoneType):
        return "it does not say what to ask for"
    try:
        Contract(hint, names).adapter.json_schema()
    except (PydanticUserError, PydanticUndefinedAnnotation, SchemaError, TypeError) as error:
        return _reason(error)
    return _unwritable(hint, names, set())


def _unwritable(hint: Hint, names: Namespace | None, entered: set[Hint]) -> str | None:
    """Types that get a schema from pydantic, although no reply could satisfy it."""
    for held in hints.walk(hint, names):
        cls, arguments = hints.split(held)
        if cls is type:
            return "JSON cannot hold a class"
        if arguments and hints.is_subclass(cls, abc.Mapping) and not hints.is_record(cls):
            for key in hints.members(arguments[0]):
                if hints.is_record(key) or hints.split(key)[0] in (tuple, frozenset):
                    return f"a key in JSON cannot be a `{hints.show(key)}`"
        if hints.is_record(held) and held not in entered:
            entered.add(held)
            for field in hints.fields(held, names).values():
                if reason := _unwritable(field, names, entered):
                    return reason
    return None


def _reason(error: Exception) -> str:
    text = str(error)
    if named := re.search(r"<class '(?:[\w.<>]+\.)?(\w+)'>", text):
        return f"`{named[1]}` has no JSON form"
    if "CallableSchema" in text:
        return "a function has no JSON form"
    return text.partition("\n")[0].partition(". ")[0]
