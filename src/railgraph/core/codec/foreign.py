"""Vets a text that another party wrote, before the reader is let near it."""

from __future__ import annotations

import enum
import json
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from railgraph.core.codec.classes import Classes, Entry
from railgraph.core.codec.errors import RefusedError, UnreadableError
from railgraph.core.codec.layouts import outline
from railgraph.core.codec.reader import parsed
from railgraph.core.codec.writer import NUMBER, TAG

_DEEPEST, _GROWTH, _SMALL, _DIGITS = 128, 16, 100_000, 4_300
_BARRED = frozenset(
    {"known", "kept", "class", "array", "exception", "invalid", "range", "Pattern", "defaultdict"}
)


def vetted(text: str, classes: Classes) -> str:
    """The text, if it has only declared classes, no cycle, and no part shared to excess.

    An instance loses what it would have beside its fields, which could hide a method.
    """
    try:
        with parsed(text) as (table, root):
            vetting = _Vetting([_admitted(entry, classes) for entry in table])
            if vetting.measure(root, 0)[0] > max(_GROWTH * len(text), _SMALL):
                raise RefusedError("far more room than its text, since its parts are shared")
    except UnreadableError as error:
        raise UnreadableError(str(error).replace("the stored value", "it", 1)[:500]) from None
    return json.dumps({TAG: "typed", "classes": table, "value": root})


def _admitted(entry: Entry, classes: Classes) -> type:
    if entry.keys() & {"special", "literal", "origin", "known", "kept"}:
        raise RefusedError("a type that is not declared")
    cls: type = classes.find(entry)
    if not issubclass(cls, enum.Enum) and not classes.declared.classes.keys() & cls.__mro__:
        raise RefusedError(f"the class `{cls.__name__}`, to which no declared type leads")
    return cls


class _Vetting:
    def __init__(self, classes: list[type]) -> None:
        self._classes = classes
        self._shared: dict[int, tuple[int, int]] = {}

    def measure(self, node: Any, depth: int) -> tuple[int, int]:
        """Its size and its height, if nothing in it were shared."""
        if type(node) not in (list, dict):
            return len(node) + 1 if type(node) is str else 1, 0
        if depth > _DEEPEST:
            raise RefusedError(f"more than {_DEEPEST} levels")
        if type(node) is list:
            is_numbered = node and type(node[0]) is dict and node[0].get(TAG) == "id"
            number, parts = node[0]["n"] if is_numbered else None, node
        elif node.get(TAG) == "ref":
            if "a" in node or node["n"] not in self._shared:
                raise RefusedError("a value that is within itself")
            size, height = self._shared[node["n"]]
            if depth + height > _DEEPEST:
                raise RefusedError(f"more than {_DEEPEST} levels")
            return size, height
        else:
            number, parts = node.get(NUMBER), self._parts(node)
        measures = [self.measure(one, depth + 1) for one in parts]
        found = 1 + sum(size for size, _ in measures), 1 + max((h for _, h in measures), default=0)
        if number is not None and self._shared.setdefault(number, found) is not found:
            raise ValueError(number)
        return found

    def _parts(self, node: dict[str, Any]) -> list[Any]:
        """In the order in which the reader takes them."""
        if TAG not in node:
            return [*node, *node.values()]
        if node[TAG] in _BARRED:
            raise RefusedError(f"a `{node[TAG]}`, which is no plain data")
        # As a whole number, `1e999999999` would take minutes to make.
        is_text = node[TAG] == "Fraction" and any(type(one) is str for one in node["a"])
        if is_text or (node[TAG] == "Decimal" and abs(Decimal(*node["a"]).adjusted()) > _DIGITS):
            raise RefusedError(f"a number of more than {_DIGITS:,} digits")
        if "d" in node or node[TAG] == "model":
            cls = self._classes[node["c"]]
            own = cls.model_fields if issubclass(cls, BaseModel) else outline(cls).get("fields", ())
            is_open = not issubclass(cls, BaseModel | enum.Enum)
            held = node.get("d", {}).items()
            node["d"] = {k: v for k, v in held if k in own or (is_open and not hasattr(cls, k))}
            if issubclass(cls, BaseModel) and node["d"].keys() != {*own}:
                raise RefusedError(f"a `{cls.__name__}` that lacks a field")
        return [node.get("a"), node.get("d"), node.get("v")]
