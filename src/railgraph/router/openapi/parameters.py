"""Finds the parameters of an operation that a caller may give."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from railgraph.core.contracts import brief
from railgraph.router.openapi.documents import Document
from railgraph.router.openapi.styles import Style
from railgraph.router.openapi.values import (
    TOKEN,
    Node,
    UnsupportedError,
    as_list,
    as_node,
    is_true,
)

VARIABLE = re.compile(r"\{[+*]?([^{}]+?)[+*]?\}")

_PLACES = {"path": "simple", "query": "form", "header": "simple", "cookie": "form"}
# These say who is calling, where the request goes or how it is framed.
_GUARDED = re.compile(
    r"accept(-encoding)?|authorization|cookie|host|connection|keep-alive|expect|te|trailer|upgrade"
    r"|content-(type|length)|transfer-encoding|proxy-.*|(x-)?forwarded(-.*)?"
    r"|x-(http-)?method(-override)?|x-(original|rewrite)-url"
)


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    place: str
    style: Style
    schema: Any
    is_required: bool
    description: Any


class _HeaderName(str):
    """Equal to its other spellings. It keeps its own, since some servers want that."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str) and self.lower() == other.lower()

    def __hash__(self) -> int:
        return hash(self.lower())


def key_of(place: str, name: str) -> tuple[str, str]:
    return place, _HeaderName(name) if place == "header" else name


AUTHORIZATION = key_of("header", "Authorization")


def declared_in(document: Document, item: Node, operation: Node) -> dict[tuple[str, str], Node]:
    """The operation's own parameters override those of its path."""
    found = {}
    for one in [*as_list(item.get("parameters")), *as_list(operation.get("parameters"))]:
        node = document.follow(one)
        name, place = node.get("name"), str(node.get("in")).lower()
        if name == "":  # a blank row, exported from Postman
            continue
        if name is None:
            raise UnsupportedError("one of its parameters has no name")
        if place not in _PLACES:
            places = "a parameter is in the path, the query, a header or a cookie"
            raise UnsupportedError(f"`{name}` is in {brief(node.get('in'))}, but {places}")
        if place in ("header", "cookie") and not re.fullmatch(TOKEN, str(name)):
            if is_true(node.get("required")):
                raise UnsupportedError(f"{brief(name)} cannot be the name of a {place}")
            continue
        found[key_of(place, str(name))] = node
    return found


def parameters_of(
    declared: dict[tuple[str, str], Node], template: str, settled: Collection[tuple[str, str]]
) -> list[Parameter]:
    """`settled` are those that have a value already, which no argument may replace."""
    # The template decides what is in the path, whatever is declared.
    nodes = {("path", n): declared.get(("path", n), {}) for n in VARIABLE.findall(template)}
    nodes |= {key: node for key, node in declared.items() if key[0] != "path"}
    found = []
    for (place, key), node in nodes.items():
        if (place, key) in settled or (place == "header" and _GUARDED.fullmatch(key.lower())):
            continue
        name = str(node.get("name", key))
        is_required = place == "path" or is_true(node.get("required"))
        # Slack requires `token` as a parameter too, which would put a credential in each plan.
        if name == "token" and place == "header" and AUTHORIZATION in settled:
            is_required = False
        style, text = Style.of(name, node, _PLACES[place]), node.get("description")
        found.append(Parameter(name, place, style, _schema_of(node), is_required, text))
    return sorted(found, key=lambda one: list(_PLACES).index(one.place))


def _schema_of(node: Node) -> Any:
    holder = as_node(next(iter(as_node(node.get("content")).values()), node))
    if not node:
        return {"type": ["string", "integer"]}
    # Swagger 2.0 had these on the parameter itself, and conversions leave some there.
    return holder.get("schema", {k: node[k] for k in ("type", "items", "enum") if k in node})
