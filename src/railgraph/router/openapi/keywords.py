"""Rewrites the keywords of a schema that hold no other schema, as JSON Schema 2020-12."""

from __future__ import annotations

import re
from typing import Any

from railgraph.router.openapi.shapes import types_of
from railgraph.router.openapi.values import Node, as_json, as_node, as_number, is_true

_TEXTS = ("title", "description", "format", "contentEncoding", "contentMediaType")
_COUNTS = [
    end + what for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")
]
_BOUNDS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
# Python compiles these to something else: /^a$/, [[:alpha:]], [a-z&&[^b]].
_FOREIGN = re.compile(r"^/\^|(?<!\\)\[(\\.|[^]\\])*?(\[|--|&&|\|\||~~)")
# A repeated group can take `re` years to fail, unless each round starts at a separator.
_REPEATED = re.compile(r"(?<!\\)\)([*+]|\{\d+,)")
_SEPARATED = re.compile(r"\((\?:)?(\\[./-]|[/,:_ -])(\[[^]]*\]|\\[dw])[+*]\)")


def plain_keywords(node: Node) -> Node:
    """Examples, extensions and whatever has no usable value are left out."""
    out: Node = {}
    if types := types_of(node):
        out["type"] = types[0] if len(types) == 1 else types
    out |= {key: node[key] for key in _TEXTS if isinstance(node.get(key), str)}
    out |= {key: node[key] for key in ("default", "const") if key in node}
    out |= {key: True for key in ("deprecated", "uniqueItems") if is_true(node.get(key))}
    if isinstance(choices := node.get("enum"), list) and choices:
        out["enum"] = [_typed(choice, types) for choice in choices]
    for key in _COUNTS:
        if key in node and (count := as_number(node[key])) is not None and 0 <= count < 2**63:
            out[key] = int(count)
    for key, exclusive in _BOUNDS.items():
        if (bound := as_number(node.get(key))) is not None:
            out[exclusive if is_true(node.get(exclusive)) else key] = bound
        if (bound := as_number(node.get(exclusive))) is not None:
            out[exclusive] = bound
    # In binary floating point, 19.99 is no multiple of 0.01.
    if (step := as_number(node.get("multipleOf"))) and step > 0 and step * 1024 % 1 == 0:
        out["multipleOf"] = step
    if pattern := python_pattern(node.get("pattern")):
        out["pattern"] = pattern
    needs = as_node(node.get("dependentRequired")).items()
    if needed := {name: list(map(str, names)) for name, names in needs if isinstance(names, list)}:
        out["dependentRequired"] = needed
    return out


def python_pattern(pattern: object) -> str | None:
    """An ECMA-262 pattern for `re`. One that it cannot run safely is left to the server."""
    if not isinstance(pattern, str) or _FOREIGN.search(pattern):
        return None
    if _REPEATED.search(_SEPARATED.sub("", pattern)):
        return None
    pattern = re.sub(r"(?<!\\)\(\?<(?=\w+>)", "(?P<", pattern)
    try:
        re.compile(pattern)
    except (re.error, OverflowError):
        return None
    return pattern


def _typed(choice: Any, types: list[str]) -> Any:
    """A member of an `enum` in the schema's type: quotes are often forgotten, or added."""
    if types == ["string"] and isinstance(choice, int | float):
        return as_json(choice)
    if not isinstance(choice, str) or not types or "string" in types:
        return choice
    number = as_number(choice)
    return {"true": True, "false": False}.get(choice, choice) if number is None else number
