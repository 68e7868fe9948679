"""A schema cut down to what a model can be shown: small, with no reference and no `allOf`.

An outline allows more than its schema does. Values are always checked against the schema itself.
"""

from __future__ import annotations

import json
from typing import Any
from urllib.parse import unquote

from railgraph.tools.schemas import Schema

MOST_CHARACTERS = 6_000
_DEEPEST = 8
_MOST_VISITS = 5_000
_LONGEST_NOTE = 240
_MOST_CHOICES = 100
_KEPT = (
    *("format", "pattern", "default", "minimum", "maximum"),
    *("minLength", "maxLength", "minItems", "maxItems"),
)


class _TooLargeError(Exception):
    pass


def outline_of(schema: Schema) -> Schema:
    """An object's schema, as deep as fits. Each of its own properties is always there."""
    properties, required = members_of(schema, schema)
    best: Schema = {name: {} for name in properties}
    for depth in range(_DEEPEST):
        outliner = _Outliner(schema)
        try:
            deeper = {name: outliner.outline(one, depth) for name, one in properties.items()}
        except _TooLargeError:
            break
        if depth and (deeper == best or len(json.dumps(deeper)) > MOST_CHARACTERS):
            break
        best = deeper
    return {"type": "object", "properties": best, "required": required}


def members_of(schema: Any, root: Schema) -> tuple[Schema, list[str]]:
    """The properties that an object may have in any of its forms, and those that it must have."""
    forms = forms_of(schema, root)
    properties: Schema = {}
    for form in forms:
        for name, held in form.get("properties", {}).items():
            is_other = properties.setdefault(name, held) != held
            properties[name] = {"anyOf": [properties[name], held]} if is_other else held
    required = [
        name
        for name in forms[0].get("required", ())
        if all(name in form.get("required", ()) for form in forms)
    ]
    return properties, required


def forms_of(schema: Any, root: Schema, within: tuple[int, ...] = ()) -> list[Schema]:
    """Each shape that a value may have, with the references and `allOf`s at its top merged in."""
    if not isinstance(schema, dict) or id(schema) in within or len(within) > 2 * _DEEPEST:
        return [{}]
    within = (*within, id(schema))
    own = {k: v for k, v in schema.items() if k not in ("$ref", "allOf", "anyOf", "oneOf")}
    forms = [{k: v for k, v in own.items() if isinstance(v, _SHAPES.get(k, object))}]
    unions = [[one] for one in schema.get("allOf", ())]
    unions += [schema[key] for key in ("anyOf", "oneOf") if schema.get(key)]
    unions += [[target_of(str(schema["$ref"]), root)]] if "$ref" in schema else []
    for union in unions:
        options = [form for one in union for form in forms_of(one, root, within)]
        if len(forms) * len(options) > _MOST_CHOICES:
            options = [{"additionalProperties": True}]
        forms = [_merged(form, option) for form in forms for option in options]
    return forms


_SHAPES: dict[str, type] = {"properties": dict, "required": list, "enum": list, "description": str}


def _merged(first: Schema, second: Schema) -> Schema:
    both = {**second, **first}
    if "properties" in first and "properties" in second:
        shared = first["properties"].keys() & second["properties"].keys()
        both["properties"] = first["properties"] | second["properties"]
        for name in shared:
            both["properties"][name] = {
                "allOf": [first["properties"][name], second["properties"][name]]
            }
    if "required" in first and "required" in second:
        both["required"] = list(dict.fromkeys([*first["required"], *second["required"]]))
    return both


def target_of(reference: str, root: object) -> object:
    """What a local `$ref` points to, or None."""
    held: Any = root
    if reference.partition("/")[0] != "#":
        return None
    for part in unquote(reference).split("/")[1:]:
        part = part.replace("~1", "/").replace("~0", "~")
        held = held.get(part) if isinstance(held, dict) else None
    return held


class _Outliner:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._visits = 0

    def outline(self, schema: Any, depth: int) -> Schema:
        options: list[Schema] = []
        forms = forms_of(schema, self._root)
        for form in forms:
            kinds = form.get("type")
            for kind in kinds if isinstance(kinds, list) else [kinds]:
                if (option := self._option(form, kind, depth)) not in options:
                    options.append(option)
        result = {} if {} in options else options[0] if len(options) == 1 else {"anyOf": options}
        note = next((form["description"] for form in forms if form.get("description")), "")
        return result | ({"description": shortened(note, _LONGEST_NOTE)} if note else {})

    def _option(self, form: Schema, kind: object, depth: int) -> Schema:
        self._visits += 1
        if self._visits > _MOST_VISITS:
            raise _TooLargeError
        if kind == "null":
            return {"type": "null"}
        kind = kind or ("object" if "properties" in form else "array" if "items" in form else None)
        result = {"type": kind} if kind else {}
        result |= {key: form[key] for key in _KEPT if kind and form.get(key) is not None}
        choices = [form["const"]] if "const" in form else form.get("enum", [])
        if 0 < len(choices) <= _MOST_CHOICES:
            result["enum"] = choices
        if kind == "array":  # providers refuse an array with no `items`
            result["items"] = self.outline(form.get("items"), depth - 1) if depth > -2 else {}
        elif kind == "object" and depth > 0 and form.get("properties"):
            fields = form["properties"].items()
            result["properties"] = {name: self.outline(one, depth - 1) for name, one in fields}
            result["required"] = [n for n in form.get("required", ()) if n in form["properties"]]
        elif kind == "object" and depth > 0 and isinstance(form.get("additionalProperties"), dict):
            result["additionalProperties"] = self.outline(form["additionalProperties"], depth - 1)
        return result


def shortened(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[:most].rpartition(' ')[0] or text[:most]}..."
