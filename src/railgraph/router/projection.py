"""Keeps the parts of a result that were asked for. A field is a dotted path, through lists too."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Sequence
from typing import Any

from railgraph.core.journaling import ABSENT
from railgraph.core.names import suggest
from railgraph.router.outlines import forms_of
from railgraph.tools.schemas import Schema

_SCALARS = ("string", "number", "integer", "boolean", "null")


def unknown_field(field: str, root: Schema) -> str | None:
    """Why no result with this schema has the field, if that is sure."""
    schemas: list[Any] = [root]
    while field:
        forms = [form for schema in schemas for form in _items(schema, root)]
        if any(map(_is_open, forms)):
            return None
        known = dict.fromkeys(name for form in forms for name in form.get("properties", ()))
        if (step := _step(field, known)) is None:
            name = field.partition(".")[0]
            return f"there is no `{name}`; {suggest(name, known, 'the fields there are')}"
        name, field = step
        schemas = [f["properties"][name] for f in forms if name in f.get("properties", ())]
    return None


def projected(data: Any, fields: Sequence[str]) -> tuple[Any, list[str]]:
    """The data that is left, and those of the fields that it has. A scalar is left whole."""
    if fields and isinstance(data, str) and data.lstrip().startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            data = json.loads(data)
    if not fields or not isinstance(data, dict | list):
        return data, []
    found: set[str] = set()
    kept = _kept(data, {field: field for field in fields}, found)
    return kept, [field for field in fields if field in found]


def _kept(data: Any, paths: dict[str, str], found: set[str]) -> Any:
    """`paths` has what is left of each field from here."""
    if "" in paths.values():
        found.update(field for field, rest in paths.items() if not rest)
        _kept(data, {field: rest for field, rest in paths.items() if rest}, found)
        return data
    if data is None or (isinstance(data, list) and not data):
        found.update(paths)
        return data
    if isinstance(data, list):
        return [None if (one := _kept(held, paths, found)) is ABSENT else one for held in data]
    if not isinstance(data, dict):
        return ABSENT
    inner: dict[str, dict[str, str]] = {}
    for field, path in paths.items():
        if step := _step(path, data):
            inner.setdefault(step[0], {})[field] = step[1]
    parts = ((name, _kept(data[name], rests, found)) for name, rests in inner.items())
    return {name: part for name, part in parts if part is not ABSENT}


def _step(path: str, names: Any) -> tuple[str, str] | None:
    """The longest name that the path begins with, since a name may hold a dot, and the rest."""
    end = len(path)
    while end > 0 and path[:end] not in names:
        end = path.rfind(".", 0, end)
    return (path[:end], path[end + 1 :]) if end > 0 else None


def _items(schema: Any, root: Schema, depth: int = 4) -> list[Schema]:
    found = []
    for form in forms_of(schema, root):
        is_list = depth and ("items" in form or "array" in _kinds(form))
        found += _items(form.get("items"), root, depth - 1) if is_list else [form]
    return found


def _kinds(form: Schema) -> list[Any]:
    kinds = form.get("type")
    return kinds if isinstance(kinds, list) else [kinds]


def _is_open(form: Schema) -> bool:
    if all(kind in _SCALARS for kind in _kinds(form)):
        return False
    is_open = form.get("additionalProperties", False) is not False or "patternProperties" in form
    return is_open or not form.get("properties")
