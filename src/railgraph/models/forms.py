"""The form in which an output type is asked for, and the way from a reply back to a value."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from railgraph.core.contracts import Contract, MismatchError, brief
from railgraph.models import schemas
from railgraph.models.extract import final_json, without_thinking
from railgraph.tools.schemas import Schema


@dataclass(frozen=True, eq=False)
class Form:
    """`source` is the type's own schema. `sent` is what the model gets; `None` asks for text."""

    output: Contract
    source: Schema
    sent: Schema | None

    def __repr__(self) -> str:
        # LangChain's cache keys a call by the `repr` of its arguments.
        return f"Form({self.sent})"

    def read(self, text: str) -> Any:
        """The value that a reply gives, or a `MismatchError` that can be put to the model."""
        if self.sent is None:
            return self.output.coerce(without_thinking(text))
        problems = []
        for data in self._readings(text):
            try:
                return self.output.from_json(json.dumps(_restore(data, self.source, self.source)))
            except MismatchError as problem:
                problems.append(problem)
            except RecursionError:
                problems.append(MismatchError("the JSON is nested too deeply"))
        raise problems[0]

    def _readings(self, text: str) -> list[Any]:
        """What the reply may mean. A model that is free to do so adds or drops the wrapper."""
        bare = [without_thinking(text).strip()] if self.source.get("type") == "string" else []
        try:
            data = final_json(text)
        except MismatchError:
            if not bare or bare[0].startswith(("{", "`")):
                raise
            return bare
        if schemas.is_record(self.source):
            return [data]
        if isinstance(data, dict) and list(data) == ["value"]:
            asked = schemas.is_record(self.sent or {})
            return [data["value"], data] if asked else [data, data["value"]]
        return [data, *bare] if isinstance(data, int | float) else [data]


def _restore(data: Any, schema: Schema, root: Schema) -> Any:
    """Undo what `schemas.restricted` asked for: pairs for dicts, and null for a default."""
    schema = schemas.resolved(schema, root)
    if options := schemas.branches(schema):
        best = max(options, key=lambda option: _likeness(data, option, root))
        return _restore(data, best, root)
    if schemas.is_map(schema):
        entries = _from_pairs(data) if _is_pairs(data) else data
        if isinstance(entries, dict):
            values = schemas.map_parts(schema)[1]
            return {key: _restore(held, values, root) for key, held in entries.items()}
    elif isinstance(data, dict) and schemas.is_record(schema):
        fields = schema["properties"]
        return {
            name: _restore(held, fields.get(name, {}), root)
            for name, held in data.items()
            if not _means_default(held, name, schema, root)
        }
    elif isinstance(data, list) and schema.get("type") == "array":
        return [_restore(held, _item(schema, index), root) for index, held in enumerate(data)]
    return data


def _likeness(data: Any, schema: Schema, root: Schema) -> float:
    """How well `data` has the shape of one branch of a union, from 0 to 1."""
    schema = schemas.resolved(schema, root)
    if options := schemas.branches(schema):
        return max(_likeness(data, option, root) for option in options)
    if values := schemas.choices(schema):
        return float(data in values)
    kind = schemas.json_type(data)
    if schemas.is_map(schema) and (kind == "object" or _is_pairs(data)):
        held = data.values() if kind == "object" else [pair["value"] for pair in data]
        parts = [_likeness(value, schemas.map_parts(schema)[1], root) for value in held]
        return 0.1 + 0.8 * min(parts, default=1)  # a list or a record that fits comes first
    if schema.get("type", kind) not in (kind, "number" if kind == "integer" else kind):
        return 0
    parts = []
    if kind == "array":
        parts = [_likeness(held, _item(schema, index), root) for index, held in enumerate(data)]
    elif schemas.is_record(schema):
        fields = schema["properties"]
        parts = [0.0 for name in schema.get("required", ()) if name not in data]
        parts += [
            _likeness(held, fields[name], root) if name in fields else 0
            for name, held in data.items()
            if not _means_default(held, name, schema, root)
        ]
    return 0.1 + 0.9 * min(parts, default=1)


def _means_default(held: Any, name: str, record: Schema, root: Schema) -> bool:
    return (
        held is None
        and name not in record.get("required", ())
        and not schemas.admits_null(record["properties"].get(name, {}), root)
    )


def _item(array: Schema, index: int) -> Schema:
    fixed: list[Schema] = array.get("prefixItems", [])
    return fixed[index] if index < len(fixed) else array.get("items") or {}


def _is_pairs(data: Any) -> bool:
    return isinstance(data, list) and all(
        isinstance(pair, dict) and pair.keys() == {"key", "value"} for pair in data
    )


def _from_pairs(pairs: list[dict[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for pair in pairs:
        key = pair["key"] if isinstance(pair["key"], str) else json.dumps(pair["key"])
        if entries.setdefault(key, pair["value"]) != pair["value"]:
            raise MismatchError(f"the key {brief(key)} is given twice, with different values")
    return entries
