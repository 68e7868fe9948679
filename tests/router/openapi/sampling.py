"""Makes up values for a JSON Schema 2020-12 whose `$ref`s all point into its `$defs`."""

import math
import re

from jsonschema import Draft202012Validator

_TEXTS = ["a b/é&c", "abc", "a", "1", "2024-01-02", "ABC", "12345", "a.b", "https://a.example/b"]
_FORMATS = {
    "date": "2024-01-02",
    "date-time": "2024-01-02T03:04:05Z",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
    "email": "ann@a.example",
    "uri": "https://a.example/b",
    "byte": "YWJj",
}


def sample(schema, rng, depth):
    """A valid value, with optional properties down to `depth`, or `None` if none was hit on."""
    validator = Draft202012Validator(schema)
    for attempt in range(40):
        try:
            value = _value([schema], schema, rng, max(depth - attempt // 10, 0))
        except RecursionError:
            continue
        if validator.is_valid(value):
            return value
    return None


def _parts(schema, root, rng):
    if not isinstance(schema, dict):
        return
    yield schema
    inner = list(schema.get("allOf", ()))
    inner += [root["$defs"][schema["$ref"].rpartition("/")[2]]] if "$ref" in schema else []
    for branches in filter(None, (schema.get("anyOf"), schema.get("oneOf"))):
        inner.append(rng.choice([b for b in branches if b != {"type": "null"}] or branches))
    for one in inner:
        yield from _parts(one, root, rng)


def _value(schemas, root, rng, depth):
    if depth < -12:
        raise RecursionError
    parts = [part for one in schemas for part in _parts(one, root, rng)]
    merged = {key: value for part in reversed(parts) for key, value in part.items()}
    if "const" in merged:
        return merged["const"]
    if "enum" in merged:
        return rng.choice([one for one in merged["enum"] if one is not None] or [None])
    kind = merged.get("type", "object" if merged.keys() & {"properties", "required"} else "string")
    match kind if isinstance(kind, str) else rng.choice([one for one in kind if one != "null"]):
        case "object":
            return _object(parts, merged, root, rng, depth)
        case "array":
            count = min(
                max(merged.get("minItems", 0), 2 if depth > 0 else 1), merged.get("maxItems", 99)
            )
            items = [part["items"] for part in parts if "items" in part]
            count = max(merged.get("minItems", 1), 1) if merged.get("uniqueItems") else count
            return [_value(items, root, rng, depth - 1) for _ in range(count)]
        case "integer" | "number":
            low = max(
                merged.get("minimum", -math.inf), merged.get("exclusiveMinimum", -math.inf) + 1
            )
            return math.ceil(min(max(low, 1), merged.get("maximum", math.inf)))
        case "boolean":
            return rng.random() < 0.5
        case "string":
            return _text(merged)
    return None


def _object(parts, merged, root, rng, depth):
    declared = {}
    for part in parts:
        for name, schema in part.get("properties", {}).items():
            declared.setdefault(name, []).append(schema)
    names = [name for part in parts for name in part.get("required", ())]
    names += [
        n for n, found in declared.items() if depth > 0 and not any("not" in s for s in found)
    ]
    names = names or [*declared, "key"][: merged.get("minProperties", 0)]
    if "base64" in names:  # a file
        return {"base64": "/wA=", "filename": "a.bin"}
    others = [merged.get("additionalProperties")]
    return {name: _value(declared.get(name, others), root, rng, depth - 1) for name in names}


def _text(schema):
    if schema.get("format") in _FORMATS:
        return _FORMATS[schema["format"]]
    pattern = schema.get("pattern", "")
    prefix = re.match(r"\^?([\w:-]*)", pattern)[1]
    texts = [start + text for start in ("", prefix) for text in [*_TEXTS, "a" * 32, "a" * 64]]
    texts = [
        one.ljust(schema.get("minLength", 0), one[-1])[: schema.get("maxLength")] for one in texts
    ]
    return next((one for one in texts if re.search(pattern, one)), "")
