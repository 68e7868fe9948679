"""Writes a value in a path, a query, a header or a cookie, by its `style` and `explode`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

from railgraph.core.contracts import MismatchError, brief
from railgraph.core.values import within
from railgraph.router.openapi.values import (
    CONTROL,
    Node,
    UnsupportedError,
    as_json,
    as_node,
    is_json,
    is_true,
)

_DELIMITERS = {"form": ",", "spaceDelimited": "%20", "pipeDelimited": "%7C", "deepObject": ","}
_STYLES = ("simple", "label", "matrix", *_DELIMITERS)
_RESERVED = ":/?@!$'()*,"  # not & = ; # +, with which a value could end itself or start another


def text_of(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else "" if value is None else as_json(value)


def escaped(value: Any, safe: str = "") -> str:
    return quote(text_of(value), safe=safe)


@dataclass(frozen=True, slots=True)
class Style:
    name: str
    kind: str
    explode: bool
    allows_reserved: bool = False
    is_json: bool = False

    @classmethod
    def of(cls, name: str, node: Node, default: str) -> Style:
        """From a parameter, or from the `encoding` of a form's field."""
        if (kind := node.get("style") or default) not in _STYLES:
            raise UnsupportedError(f"`{name}` has the unknown style {brief(kind)}")
        explode = is_true(node.get("explode", kind == "form"))
        as_content = any(map(is_json, as_node(node.get("content"))))
        return cls(name, kind, explode, is_true(node.get("allowReserved")), as_content)

    def spreads(self, value: object) -> bool:
        """Whether the value's own keys become keys of the query."""
        is_spread = self.explode and self.kind != "deepObject" and not self.is_json
        return is_spread and isinstance(value, dict)

    def is_blank(self, value: object) -> bool:
        """Whether nothing of the value is written."""
        return not self.in_query(value)

    def drops_part(self, value: Any) -> bool:
        """Whether a key of the value is not written, because it holds an empty list or object."""
        if self.kind == "deepObject" and not self.is_json:
            return any(one in ([], {}) for one in within([value]))
        return self.spreads(value) and [] in value.values()

    def in_path(self, value: Any) -> str:
        name, items = escaped(self.name), self._items(value, escaped)
        if self.kind == "matrix":
            items = items if self.explode else [",".join(items)]
            named = [item if self.spreads(value) else f"{name}={item}" for item in items]
            text = "".join(f";{item}".removesuffix("=") for item in named)
        elif self.kind == "label":
            text = "." + ("." if self.explode else ",").join(items)
        else:
            text = ",".join(items)
        # Some servers and proxies decode a path, even twice, before they resolve its dots.
        pieces = re.split(r"[/\\]", unquote(unquote(text)))
        if value is None or not any(pieces) or {".", ".."} & set(pieces):
            problem = "it is empty, or has `.` or `..` as a segment"
            raise MismatchError(f"{self.name}: {brief(value)} would change the path: {problem}")
        return text

    def in_header(self, value: Any) -> str:
        text = ",".join(self._items(value, text_of))
        if CONTROL.search(text):
            raise MismatchError(f"{self.name}: a header cannot hold a line break or control code")
        return text.encode().strip().decode()  # what is no text fails here, and not when sent

    def in_cookie(self, value: Any) -> list[str]:
        # Never exploded, an object cannot set the cookies that its keys name.
        whole = Style(self.name, "form", False, is_json=self.is_json)
        items = whole._items(value, lambda one: escaped(one, ":/@!$'()*="))
        items = items if self.explode and isinstance(value, list) else [",".join(items)]
        return [f"{self.name}={item}" for item in items]

    def in_query(self, value: Any) -> list[str]:
        """Its `key=value` pairs, escaped."""
        name, safe = escaped(self.name, "$"), _RESERVED if self.allows_reserved else ""
        if self.kind == "deepObject" and not self.is_json:
            return [f"{escaped(k, '$')}={escaped(v, safe)}" for k, v in nested(self.name, value)]
        if self.spreads(value):
            each = ((k, v) for k, held in value.items() for v in _each(held))
            return [f"{escaped(k)}={escaped(v, safe)}" for k, v in each if v is not None]
        items = self._items(value, lambda one: escaped(one, safe))
        if items and not self.explode:
            items = [_DELIMITERS.get(self.kind, ",").join(items)]
        return [f"{name}={item}" for item in items]

    def _items(self, value: Any, write: Callable[[Any], str]) -> list[str]:
        if self.is_json:
            return [write(as_json(value))]
        if not isinstance(value, dict):
            return [write(one) for one in _each(value)]
        if self.explode:
            return [f"{write(key)}={write(held)}" for key, held in value.items()]
        return [write(one) for pair in value.items() for one in pair]


def nested(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """As in `items[0][price]`. OpenAPI defines one level; this is what servers read beyond it."""
    if isinstance(value, dict | list):
        for key, held in value.items() if isinstance(value, dict) else enumerate(value):
            yield from nested(f"{name}[{key}]", held)
    else:
        yield name, value


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
