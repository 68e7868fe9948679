"""Converts a document's schemas to JSON Schema 2020-12, for requests or for responses."""

from __future__ import annotations

import re
import threading
import zlib
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from railgraph.router.openapi.files import FILE
from railgraph.router.openapi.keywords import plain_keywords, python_pattern
from railgraph.router.openapi.shapes import (
    Shapes,
    branches_of,
    is_binary,
    is_closed,
    is_null,
    properties_of,
    required_by,
)
from railgraph.router.openapi.values import Node, as_list, as_node, is_true
from railgraph.tools.schemas import Schema

Use = Literal["request", "upload", "response"]

_TESTS, _SINGLE = ("not", "if"), ("contains", "propertyNames")
_COMBINING = {"$ref", "allOf", "anyOf", "oneOf"}
_NULL = {"type": "null"}
_CLOSING = [("additionalProperties", False), ("unevaluatedProperties", False)]
_REFUSED = {"not": {"readOnly": True}}  # nothing fits it, and the error shows the reason


class _Around(NamedTuple):
    """What the other schemas of the same value say. Authors write `allOf` as if it merged."""

    names: frozenset[str] = frozenset()
    """Their properties, which `additionalProperties: false` must let through."""
    hidden: frozenset[str] = frozenset()
    """Those that go only the other way, so that `required` does not hold for them."""
    is_base: bool = False
    """The value is a subtype of this schema, whose list of subtypes would lead in a circle."""


_ALONE = _Around()


class Converter:
    """Each definition is converted once, and shared by all the schemas that need it."""

    def __init__(self, shapes: Shapes, use: Use) -> None:
        self._shapes, self._use = shapes, use
        self._mark = "writeOnly" if use == "response" else "readOnly"
        self._sources: dict[str, tuple[str, _Around]] = {}
        self._definitions: dict[str, tuple[Schema, list[str]]] = {}
        self._used: list[str] = []
        self._lock = threading.Lock()  # responses are converted when they first arrive

    def standalone(self, schema: object) -> Schema:
        """`schema` converted, with the `$defs` that it needs."""
        return self._with_definitions(lambda: self._convert(schema))

    def arguments(self, layout: Node) -> Schema:
        """As `standalone`, for the object of arguments, where only the values need converting."""

        def convert() -> Schema:
            properties = {name: self._convert(one) for name, one in layout["properties"].items()}
            others = layout["additionalProperties"]
            others = others is not False and (self._convert(others) or True)
            return layout | {"properties": properties, "additionalProperties": others}

        return self._with_definitions(convert)

    def _with_definitions(self, convert: Callable[[], Schema]) -> Schema:
        with self._lock:
            pending: list[str] = []
            self._used = pending
            top = convert()
            definitions: dict[str, Schema] = {}
            for name in pending:  # grows while it is read
                if name not in definitions:
                    definitions[name], used = self._definition(name)
                    pending += used
        if top.keys() == {"$ref"}:  # a reader should find the properties at the top
            name = top["$ref"].rpartition("/")[2]
            top = definitions[name] if pending.count(name) > 1 else definitions.pop(name)
        return top | {"$defs": definitions} if definitions else top

    def _definition(self, name: str) -> tuple[Schema, list[str]]:
        if name not in self._definitions:
            ref, around = self._sources[name]
            self._used = []
            converted = self._convert(self._shapes.document.at(ref), around)
            self._definitions[name] = converted, list(dict.fromkeys(self._used))
        return self._definitions[name]

    def _convert(self, schema: object, around: _Around = _ALONE) -> Schema:
        if schema is False:
            return {"not": {}}
        node = self._shapes.own(schema)
        out = plain_keywords(node)
        if self._use == "upload" and is_binary(node):
            out = FILE | {key: out[key] for key in ("description",) if key in out}
        elif node.keys() & {"properties", "required", "additionalProperties", *_COMBINING}:
            around = around._replace(hidden=around.hidden | self._shapes.marked(schema, self._mark))
            out |= self._object(node, around) | self._combined(schema, node, around)
        out |= self._inner(node)
        if self._use == "response":  # an API gains fields, and its patterns are seldom true
            out = {k: v for k, v in out.items() if k != "pattern" and (k, v) not in _CLOSING}
        # `nullable` is often put in a member of `allOf`, to get it beside a `$ref`.
        notes = [one for one in as_list(node.get("allOf")) if is_null(one) and "type" not in one]
        if notes or is_true(node.get("nullable", node.get("x-nullable"))):
            return _or_null(out)
        return _or_null(out) if None in out.get("enum", ()) else out

    def _inner(self, node: Node) -> Schema:
        # To loosen what stands under `not` or `if` would tighten the whole.
        is_exact = self._use != "response" and not any(map(_loses_pattern, map(node.get, _TESTS)))
        keys = (*_TESTS, "then", "else", *_SINGLE) if is_exact else _SINGLE
        out: Schema = {key: self._convert(node[key]) for key in keys if key in node}
        for key in ("unevaluatedProperties", "unevaluatedItems"):
            if key in node:
                out[key] = node[key] is not False and self._convert(node[key])
        if (items := node.get("items")) not in (None, []):
            out["items"] = self._convert({"anyOf": items} if isinstance(items, list) else items)
        if first := as_list(node.get("prefixItems")):
            out["prefixItems"] = [self._convert(one) for one in first]
        for key in ("patternProperties", "dependentSchemas"):
            for name, one in as_node(node.get(key)).items():
                if usable := name if key == "dependentSchemas" else python_pattern(name):
                    out.setdefault(key, {})[usable] = self._convert(one)
        return out

    def _object(self, node: Node, around: _Around) -> Schema:
        refused = () if self._use == "response" else around.hidden
        properties = {
            name: _REFUSED if name in refused else self._convert(one)
            for name, one in as_node(node.get("properties")).items()
        }
        out: Schema = {}
        if required := [name for name in required_by(node) if name not in around.hidden]:
            out["required"] = required
        if self._use == "response":  # many servers write a field that is absent as null
            properties |= {n: _or_null(one) for n, one in properties.items() if n not in required}
        others = node.get("additionalProperties")
        if others is not None and all(map(python_pattern, as_node(node.get("patternProperties")))):
            out["additionalProperties"] = not is_closed(node) and (self._convert(others) or True)
        if is_closed(node) and self._use != "response":
            names = around.names.union(properties_of(self._shapes.reach(node)))
            properties |= {name: {} for name in sorted(names - properties.keys())}
        return {"properties": properties} | out if properties else out

    def _combined(self, schema: object, node: Node, around: _Around) -> Schema:
        if not node.keys() & _COMBINING:
            return {}
        members = [one for one in as_list(node.get("allOf")) if not is_null(one) or "type" in one]
        target = [{"$ref": node["$ref"]}] if isinstance(node.get("$ref"), str) else []
        groups = [target, branches_of(node), *([member] for member in members)]

        def beside(index: int) -> _Around:
            others = [one for n, group in enumerate(groups) if n != index for one in group]
            names = properties_of([node, *self._shapes.reach(*others)])
            return _Around(around.names.union(names), around.hidden)

        out: Schema = {}
        if target:
            out["$ref"] = self._refer(node["$ref"], beside(0)._replace(is_base=around.is_base))
        if members:
            out["allOf"] = [
                self._convert(one, beside(n)._replace(is_base=self._is_base(one, schema)))
                for n, one in enumerate(members, 2)
            ]
        for key in () if around.is_base else ("anyOf", "oneOf"):
            if branches := as_list(node.get(key)):
                outer = beside(1)
                union = [_NULL if is_null(one) else self._convert(one, outer) for one in branches]
                # Branches of `oneOf` often overlap, unless they only say "this one or that one".
                is_either = all(one.keys() == {"required"} for one in union)
                kind = key if is_either and self._use != "response" else "anyOf"
                if kind in out:
                    out.setdefault("allOf", []).append({kind: union})
                else:
                    out[kind] = union
        return out

    def _is_base(self, member: object, schema: object) -> bool:
        return any(part is schema for part in self._shapes.reach(member))

    def _refer(self, ref: str, around: _Around) -> str:
        """Where its surroundings change a definition, the result gets a name of its own."""
        if around != _ALONE:
            target = self._shapes.document.at(ref)
            reach = self._shapes.reach(target)
            names = [around.names.difference(properties_of([p])) for p in reach if is_closed(p)]
            hidden = around.hidden - self._shapes.marked(target, self._mark)
            hidden = hidden.intersection(properties_of(reach))
            around = _Around(frozenset[str]().union(*names), hidden, around.is_base)
        name = re.sub(r"[^A-Za-z0-9_.-]", "_", ref.rpartition("/")[2])
        if around != _ALONE or ref != f"#/components/schemas/{name}":
            # Not a counter: a name must not depend on which operation was called first.
            key = ascii([ref, sorted(around.names), sorted(around.hidden), around.is_base])
            name += f"-{zlib.crc32(key.encode()):08x}"
        self._sources[name] = ref, around
        self._used.append(name)
        return f"#/$defs/{name}"


def _loses_pattern(schema: object) -> bool:
    node = as_node(schema)
    is_lost = "pattern" in node and python_pattern(node["pattern"]) is None
    return is_lost or any(map(_loses_pattern, as_node(node.get("properties")).values()))


def _or_null(schema: Schema) -> Schema:
    if schema.keys() & {*_COMBINING, "const", "not", "if"}:
        notes = {key: schema[key] for key in ("description", "default") if key in schema}
        rest = {key: value for key, value in schema.items() if key not in notes}
        branches = rest["anyOf"] if rest.keys() == {"anyOf"} else [rest]
        return notes | {"anyOf": [*(one for one in branches if one != _NULL), _NULL]}
    widened: dict[str, Any] = {}
    for key, null in (("type", "null"), ("enum", None)):
        if key in schema and null not in (allowed := as_list(schema[key])):
            widened[key] = [*allowed, null]
    return schema | widened
