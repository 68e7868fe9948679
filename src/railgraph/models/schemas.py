"""The JSON Schema of an output type, and its rewriting for a provider that allows only a subset."""

from __future__ import annotations

import json
import re
import sys
from dataclasses import dataclass
from typing import Any

from pydantic_core import core_schema

from railgraph.core.contracts import Contract
from railgraph.tools.schemas import LeanGenerator, Schema, SchemaContract

KEYS = "x-keys"
"""The schema of a dict's keys. JSON Schema itself knows only keys that are strings."""

BOUNDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"})
CONSTRAINTS = BOUNDS | {
    *("minLength", "maxLength", "pattern", "format"),
    *("minItems", "maxItems", "uniqueItems"),
}
_JSON_TYPES: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
    list: "array",
    dict: "object",
}
_BEYOND_A_GRAMMAR = re.compile(r"\(\?<?[=!]|\\[1-9bB]")  # look-around and back-references


class InexpressibleError(Exception):
    """The provider's rules allow no schema for this type."""


@dataclass(frozen=True, slots=True)
class Rules:
    """The part of JSON Schema that a provider can enforce."""

    constraints: frozenset[str]
    formats: frozenset[str]
    all_required: bool = False
    recursion: bool = True
    any_and_tuples: bool = False
    most_unions: int = sys.maxsize
    most_optionals: int = sys.maxsize


class _Generator(LeanGenerator):
    def decimal_schema(self, schema: core_schema.DecimalSchema) -> Schema:
        result = super().decimal_schema(schema)
        for option in branches(result):
            if option["type"] == "string":  # or constrained decoding would allow any text
                option["pattern"] = r"^-?[0-9]+(\.[0-9]+)?$"
        return result

    def dict_schema(self, schema: core_schema.DictSchema) -> Schema:
        values = self.generate_inner(schema["values_schema"]) if "values_schema" in schema else {}
        keys = self.generate_inner(schema["keys_schema"]) if "keys_schema" in schema else {}
        result = {"type": "object", "additionalProperties": values, KEYS: keys}
        self.update_with_validations(result, schema, self.ValidationsMapping.object)
        return result


def schema_of(output: Contract) -> Schema:
    """The whole schema of a type, with a root that is no mere reference."""
    if isinstance(output, SchemaContract):
        return output.schema
    schema = output.adapter.json_schema(schema_generator=_Generator)
    return resolved(schema, schema)


def resolved(schema: Schema, root: Schema) -> Schema:
    while "$ref" in schema:
        beside = {key: held for key, held in schema.items() if key != "$ref"}
        schema = {**root["$defs"][_name(schema)], **beside}
    return schema


def branches(schema: Schema) -> list[Schema]:
    return list(schema.get("anyOf") or schema.get("oneOf") or ())


def choices(schema: Schema) -> list[Any]:
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))


def json_type(value: object) -> str:
    return _JSON_TYPES[type(value)]


def is_record(schema: Schema) -> bool:
    return "properties" in schema


def is_map(schema: Schema) -> bool:
    return schema.get("type") == "object" and not is_record(schema)


def map_parts(schema: Schema) -> tuple[Schema, Schema]:
    """The schemas of a dict's keys and of its values."""
    values = schema.get("additionalProperties")
    return schema.get(KEYS) or {"type": "string"}, values if isinstance(values, dict) else {}


def admits_null(schema: Schema, root: Schema) -> bool:
    schema = resolved(schema, root)
    if options := branches(schema):
        return any(admits_null(option, root) for option in options)
    return None in choices(schema) if choices(schema) else schema.get("type", "null") == "null"


def record(**properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def wrapped(schema: Schema) -> Schema:
    """`schema` with an object at its root, which every provider asks for."""
    if is_record(schema):
        return schema
    value = {key: held for key, held in schema.items() if key != "$defs"}
    return record(value=value) | ({"$defs": schema["$defs"]} if "$defs" in schema else {})


def standard(schema: Any) -> Any:
    """`schema` with the type of its dicts' keys said in standard JSON Schema."""
    if isinstance(schema, list):
        return [standard(held) for held in schema]
    if not isinstance(schema, dict):
        return schema
    result = {key: standard(held) for key, held in schema.items()}
    if result.get("type") == "object" and (keys := result.pop(KEYS, None)):
        if keys.get("type") == "integer":
            result["propertyNames"] = {"pattern": "^-?[0-9]+$"}
        elif keys != {"type": "string"} and keys.get("type", "string") == "string":
            result["propertyNames"] = keys
    return result


def restricted(schema: Schema, rules: Rules) -> Schema:
    """`schema` within a provider's rules, or `InexpressibleError`.

    A dict becomes an array of pairs, and a constraint that the provider cannot enforce moves into
    the description. The reply is validated against the real type in any case.
    """
    rewriter = _Rewriter(schema, rules)
    result = rewriter.rewrite(wrapped(schema))
    if rewriter.unions > rules.most_unions or rewriter.optionals > rules.most_optionals:
        raise InexpressibleError
    return result | ({"$defs": rewriter.definitions} if rewriter.definitions else {})


def _name(reference: Schema) -> str:
    return str(reference["$ref"]).rpartition("/")[2]


class _Rewriter:
    def __init__(self, root: Schema, rules: Rules) -> None:
        self.definitions: dict[str, Schema] = {}
        self.unions = 0
        self.optionals = 0
        self._root = root
        self._rules = rules
        self._open: set[str] = set()

    def rewrite(self, schema: Schema) -> Schema:
        if "$ref" in schema:
            return self._reference(schema)
        result = self._structure(schema)
        constraints = {key: held for key, held in schema.items() if key in CONSTRAINTS}
        if is_map(schema):
            sizes = {"minItems": "minProperties", "maxItems": "maxProperties"}
            constraints = {new: schema[old] for new, old in sizes.items() if old in schema}
        notes = [schema["description"]] if "description" in schema else []
        for key, held in constraints.items():
            if "type" in result and self._enforces(key, held):
                result[key] = held
            else:
                notes.append(f"({key}: {json.dumps(held, ensure_ascii=False)})")
        return result | ({"description": " ".join(notes)} if notes else {})

    def _enforces(self, key: str, held: Any) -> bool:
        if key == "format":
            return held in self._rules.formats
        if key == "pattern" and _BEYOND_A_GRAMMAR.search(held):
            return False
        return key in self._rules.constraints or (key == "minItems" and held <= 1)

    def _reference(self, schema: Schema) -> Schema:
        name = _name(schema)
        if name in self._open and not self._rules.recursion:
            raise InexpressibleError
        if name not in self._open:
            self._open.add(name)
            try:
                if "description" in schema:  # nothing may stand beside a `$ref`
                    return self.rewrite(resolved(schema, self._root))
                if name not in self.definitions:
                    self.definitions[name] = self.rewrite(self._root["$defs"][name])
            finally:
                self._open.remove(name)
        elif name not in self.definitions:  # met again while it is being written in place
            self.definitions[name] = {}
            self.definitions[name] = self.rewrite(self._root["$defs"][name])
        return {"$ref": schema["$ref"]}

    def _structure(self, schema: Schema) -> Schema:
        if options := branches(schema):
            return self._union([self.rewrite(option) for option in options])
        if values := choices(schema):
            kinds = dict.fromkeys(map(json_type, values))
            return self._union(
                [{"type": k, "enum": [v for v in values if json_type(v) == k]} for k in kinds]
            )
        if is_record(schema):
            return self._record(schema)
        if is_map(schema):
            key, value = map(self.rewrite, map_parts(schema))
            return {"type": "array", "items": record(key=key, value=value)}
        if ("type" not in schema or "prefixItems" in schema) and not self._rules.any_and_tuples:
            raise InexpressibleError
        if "prefixItems" in schema:
            return {"type": "array", "prefixItems": [*map(self.rewrite, schema["prefixItems"])]}
        if schema.get("type") == "array":
            return {"type": "array", "items": self.rewrite(schema.get("items", {}))}
        return {"type": schema["type"]} if "type" in schema else {}

    def _union(self, options: list[Schema]) -> Schema:
        if len(options) == 1:
            return options[0]
        self.unions += 1
        return {"anyOf": options}

    def _record(self, schema: Schema) -> Schema:
        properties, required = {}, []
        for name, field in schema["properties"].items():
            properties[name] = self.rewrite(field)
            # A union's tag often has a default, and yet the union cannot be read without it.
            if name in schema.get("required", ()) or "const" in field:
                required.append(name)
            elif self._rules.all_required:
                required.append(name)
                if not admits_null(field, self._root):
                    properties[name] = self._union([properties[name], {"type": "null"}])
            else:
                self.optionals += 1
        return record() | {"properties": properties, "required": required}
