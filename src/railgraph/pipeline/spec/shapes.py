"""The kinds of value that a key can have. Each reads a value, and gives its JSON Schema."""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from railgraph.core.contracts import brief
from railgraph.core.diagnostics import Code
from railgraph.core.names import listed, near_misses
from railgraph.pipeline.spec.places import Item, Place, Problems

Schema = dict[str, Any]
REFUSED: Any = object()
"""What is read in place of a value that has been reported."""


class Shape(ABC):
    holds: ClassVar[type | None] = None
    """`dict`, `list`, or `None` for a scalar."""

    @property
    @abstractmethod
    def noun(self) -> str: ...

    @abstractmethod
    def schema(self, definitions: Schema) -> Schema: ...

    @abstractmethod
    def _read(self, at: Place, problems: Problems) -> Any: ...

    def read(self, at: Place, problems: Problems) -> Any:
        """The value as plain data, without the parts that have been reported."""
        return self._read(at, problems) if self.takes(at.item) else self._refuse(at, problems)

    def takes(self, item: Item) -> bool:
        kind = type(item.value)
        return (kind if kind in (dict, list) else None) is self.holds

    def _refuse(self, at: Place, problems: Problems, code: Code = "bad-option") -> Any:
        message = f"{_subject(at)} is {_shown(at.item)}"
        hint = f"it must be {self.noun}."
        if self.holds and isinstance(at.item.value, str) and at.item.value[:1] in ("[", "{"):
            hint += " Write the JSON itself, and not a string that holds it."
        elif isinstance(self, Count) and isinstance(at.item.value, str):
            hint += " Write it in digits, without quotes."
        problems.add(at, code, message, hint)
        return REFUSED


@dataclass(frozen=True)
class Text(Shape):
    meaning: str = "text"
    pattern: str | None = None
    longest: int | None = None
    code: Code = "bad-option"

    @property
    def noun(self) -> str:
        return self.meaning + (f", of at most {self.longest} characters" if self.longest else "")

    def schema(self, definitions: Schema) -> Schema:
        rules = {"pattern": self.pattern and f"^({self.pattern})$", "maxLength": self.longest}
        return {"type": "string", **{key: rule for key, rule in rules.items() if rule}}

    def _read(self, at: Place, problems: Problems) -> Any:
        text = at.item.spelling or at.item.value
        if not isinstance(text, str):
            return self._refuse(at, problems)
        too_long = self.longest is not None and len(text) > self.longest
        if too_long or (self.pattern and not re.fullmatch(self.pattern, text)):
            return self._refuse(at, problems, self.code)
        return str.__str__(text)


@dataclass(frozen=True)
class Flag(Shape):
    """True or false, or else `text` if there is one."""

    text: Text | None = None

    @property
    def noun(self) -> str:
        return f"true, false or {self.text.noun}" if self.text else "true or false"

    def schema(self, definitions: Schema) -> Schema:
        if self.text is None:
            return {"type": "boolean"}
        return self.text.schema(definitions) | {"type": ["boolean", "string"]}

    def _read(self, at: Place, problems: Problems) -> Any:
        if type(at.item.value) is bool:
            return at.item.value
        if self.text and isinstance(at.item.value, str):
            return self.text.read(at, problems)
        return self._refuse(at, problems)


@dataclass(frozen=True)
class Choice(Shape):
    choices: tuple[str, ...]

    @property
    def noun(self) -> str:
        return " or ".join(f"`{choice}`" for choice in self.choices)

    def schema(self, definitions: Schema) -> Schema:
        return {"enum": list(self.choices)}

    def _read(self, at: Place, problems: Problems) -> Any:
        return at.item.value if at.item.value in self.choices else self._refuse(at, problems)


@dataclass(frozen=True)
class Count(Shape):
    most: int
    least: int = 1

    @property
    def noun(self) -> str:
        return f"a whole number from {self.least} to the limit of {self.most}"

    def schema(self, definitions: Schema) -> Schema:
        return {"type": "integer", "minimum": self.least, "maximum": self.most}

    def _read(self, at: Place, problems: Problems) -> Any:
        value = at.item.value
        if type(value) in (int, float) and value > self.most:
            return self._refuse(at, problems, "over-limit")
        if type(value) not in (int, float) or not value >= self.least or value != int(value):
            return self._refuse(at, problems)
        return int(value)


@dataclass(frozen=True)
class Seconds(Shape):
    most: int

    @property
    def noun(self) -> str:
        return f"a number of seconds above 0, up to the limit of {self.most}"

    def schema(self, definitions: Schema) -> Schema:
        return {"type": "number", "exclusiveMinimum": 0, "maximum": self.most}

    def _read(self, at: Place, problems: Problems) -> Any:
        value = at.item.value
        if type(value) not in (int, float) or not value > 0:
            return self._refuse(at, problems)
        return value if value <= self.most else self._refuse(at, problems, "over-limit")


class Scalar(Shape):
    noun = "text, a whole number, true or false"

    def schema(self, definitions: Schema) -> Schema:
        return {"type": ["string", "integer", "boolean"]}

    def _read(self, at: Place, problems: Problems) -> Any:
        value = at.item.value
        return value if type(value) in (str, int, bool) else self._refuse(at, problems)


class Data(Shape):
    """Any JSON value. Here alone, `null` is a value and not a key left out."""

    noun = "a JSON value"

    def takes(self, item: Item) -> bool:
        return True

    def schema(self, definitions: Schema) -> Schema:
        return {}

    def _read(self, at: Place, problems: Problems) -> Any:
        value = at.item.value
        if isinstance(value, dict | list):
            return (Table(self) if isinstance(value, dict) else Listing(self, 0)).read(at, problems)
        is_json = value is None or type(value) in (str, int, bool)
        if is_json or (type(value) is float and math.isfinite(value)):
            return value
        return self._refuse(at, problems)


@dataclass(frozen=True)
class Listing(Shape):
    of: Shape
    least: int = 1
    most: int | None = None
    holds = list

    @property
    def noun(self) -> str:
        size = f" of {self.least} to {self.most} items" if self.most else ""
        return f"a list{size}" if size or not self.least else "a list that is not empty"

    def schema(self, definitions: Schema) -> Schema:
        sizes = {"minItems": self.least, "maxItems": self.most}
        stated = {key: size for key, size in sizes.items() if size}
        return {"type": "array", "items": self.of.schema(definitions), **stated}

    def _read(self, at: Place, problems: Problems) -> Any:
        count = len(at.item.value)
        if self.most is not None and count > self.most:
            message = f"{_subject(at)} has {count} items, and the limit is {self.most}"
            problems.stop(at, "over-limit", message, "use fewer.")
        if count < self.least:
            return self._refuse(at, problems)
        # A refused item keeps its index, so that those after it keep their places.
        return [self.of.read(at.at(index), problems) for index in range(count)]


@dataclass(frozen=True)
class Table(Shape):
    """A mapping whose keys the author chooses."""

    of: Shape
    keys: Text = field(default=Text())
    meaning: str = "a mapping"
    holds = dict

    @property
    def noun(self) -> str:
        return self.meaning

    def schema(self, definitions: Schema) -> Schema:
        names = {"propertyNames": self.keys.schema(definitions)} if self.keys.pattern else {}
        return {"type": "object", **names, "additionalProperties": self.of.schema(definitions)}

    def _read(self, at: Place, problems: Problems) -> Any:
        found = {}
        for key in at.item.value:
            if self.keys.pattern and not re.fullmatch(self.keys.pattern, key):
                message = f"{brief(key, 70)} cannot be a name here"
                problems.add(at.at(key), "bad-name", message, f"it must be {self.keys.noun}.")
            else:
                found[key] = self.of.read(at.at(key), problems)
        return found


@dataclass(frozen=True, eq=False)
class Record(Shape):
    """A mapping with fixed keys, each with its shape and its description."""

    name: str
    keys: Mapping[str, tuple[Shape, str]]
    required: tuple[str, ...] = ()
    meaning: str = ""
    slips: Mapping[str, str] = field(default_factory=dict)
    """Keys that an author may guess, each with the one that is meant."""
    holds = dict

    @property
    def noun(self) -> str:
        some = "` and `".join(list(self.keys)[:2])
        return self.meaning or f"a mapping with keys such as `{some}`"

    def schema(self, definitions: Schema) -> Schema:
        if self.name not in definitions:
            definitions[self.name] = {}  # a node may hold nodes
            definitions[self.name] = self.body(definitions)
        return {"$ref": f"#/$defs/{self.name}"}

    def body(self, definitions: Schema) -> Schema:
        properties = {}
        for key, (shape, description) in self.keys.items():
            schema = shape.schema(definitions)
            if schema and key not in self.required:
                schema = {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]}
            properties[key] = {"description": description, **schema}
        rules = {"required": list(self.required), "additionalProperties": False}
        return {"type": "object", "properties": properties, **rules}

    def _read(self, at: Place, problems: Problems) -> Any:
        found: dict[str, Any] = {}
        for key, item in at.item.value.items():
            if key not in self.keys:
                self._unknown(key, at, found, problems)
            elif item.value is not None or key in self.required or self.keys[key][0] is DATA:
                found[key] = self.keys[key][0].read(at.at(key), problems)
        for key in self.required:
            if key not in found:
                message = f"{_subject(at)} has no `{key}`"
                problems.add(at, "bad-option", message, f"add it. {self.keys[key][1]}")
                found[key] = REFUSED
        return found

    def _unknown(self, key: str, at: Place, found: dict[str, Any], problems: Problems) -> None:
        meant = self.slips.get(key) or next(near_misses(key[:80], self.keys), None)
        inner = (n for n, (s, _) in self.keys.items() if isinstance(s, Record) and key in s.keys)
        if meant is not None:
            hint = f"did you mean `{meant}`?"
        elif holder := next(inner, None):
            hint = f"it belongs inside `{holder}`."
        else:
            hint = f"the keys here are {listed(self.keys, len(self.keys))}."
        message = f"{_subject(at)} has the unknown key `{key[:80]}`"
        problems.add(at.at(key), "unknown-key", message, hint)
        # Reading a slip as the key that was meant spares the author its knock-on errors.
        if meant is not None and meant not in at.item.value:
            found[meant] = self.keys[meant][0].read(at.at(key), problems)


class Slot(Record):
    """A field or an input, written with its `type`."""

    def _read(self, at: Place, problems: Problems) -> Any:
        if at.item.value.keys() & self.keys.keys() or not at.item.value:
            return super()._read(at, problems)
        hint = "define a type with these fields under `types`, and write its name here."
        problems.add(at, "bad-option", f"{_subject(at)} has fields of its own", hint)
        return REFUSED


class Fields(Table):
    """The fields of a new type, which a model is apt to write as JSON Schema."""

    def _read(self, at: Place, problems: Problems) -> Any:
        held = at.item.value
        kind = held["type"].value if "type" in held else None
        if kind in ("object", "array") or (kind and "enum" in held):
            message = f"{_subject(at)} is written as JSON Schema"
            hint = (
                "write a type such as `list[str]`, or map each field to its type: "
                "{title: str, pages: int}."
            )
        elif isinstance(kind, str) and "Literal" not in kind and _says_only_type(held):
            message = f"{_subject(at)} would be a type with a field called `type`"
            hint = (
                f"for the type itself, write {brief(kind, 70)} in place of the mapping. For such "
                "a field, write {type: {type: ...}}."
            )
        else:
            return super()._read(at, problems)
        problems.add(at, "unknown-type", message, hint)
        return REFUSED


class Either(Shape):
    """A scalar, a list or a mapping, each with a shape of its own."""

    def __init__(self, *shapes: Shape) -> None:
        self._shapes = shapes

    @property
    def noun(self) -> str:
        return "; or ".join(shape.noun for shape in self._shapes)

    def takes(self, item: Item) -> bool:
        return any(shape.takes(item) for shape in self._shapes)

    def schema(self, definitions: Schema) -> Schema:
        return {"anyOf": [shape.schema(definitions) for shape in self._shapes]}

    def _read(self, at: Place, problems: Problems) -> Any:
        return next(shape for shape in self._shapes if shape.takes(at.item)).read(at, problems)


DATA = Data()


def is_whole(data: object) -> bool:
    """Whether no part of what was read has been refused."""
    if isinstance(data, dict | list):
        return all(map(is_whole, data.values() if isinstance(data, dict) else data))
    return data is not REFUSED


def _says_only_type(held: Mapping[str, Item]) -> bool:
    """Whether all that is beside `type` is a description in words."""
    if held.keys() == {"type", "description"}:
        return bool(re.match(r"\w+ \w", str(held["description"].value)))
    return len(held) == 1


def _subject(at: Place) -> str:
    return f"`{at.path}`" if at.path else "the spec"


def _shown(item: Item) -> str:
    value = item.value
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list" if value else "an empty list"
    if type(value) is int and value.bit_length() > 128:
        return "a huge number"
    if type(value) in (str, int, float, bool):
        return brief(value, 70)
    return "empty" if value is None else f"a Python `{type(value).__name__}`"
