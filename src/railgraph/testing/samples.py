"""Makes up JSON values that fit a schema."""

from __future__ import annotations

import datetime
import json
import math
import random
import uuid
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from railgraph.models import schemas
from railgraph.testing.patterns import matching
from railgraph.tools.schemas import Schema

_DEEPEST = 3  # how often a recursive type is entered before it is brought to an end
_EPOCH = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
_FORMATS: dict[str, Callable[[int], str]] = {
    "date-time": lambda n: (_EPOCH + datetime.timedelta(hours=n)).isoformat(),
    "date": lambda n: (_EPOCH + datetime.timedelta(days=n % 700)).date().isoformat(),
    "time": lambda n: (_EPOCH + datetime.timedelta(seconds=n)).time().isoformat(),
    "duration": lambda n: f"PT{n}S",
    "email": lambda n: f"user{n}@example.com",
    "name-email": lambda n: f"User <user{n}@example.com>",
    "uri": lambda n: f"https://example.com/{n}",
    "ipv4": lambda n: f"192.0.2.{n % 256}",
    "ipv6": lambda n: f"2001:db8::{n:x}",
    "ipvanyaddress": lambda n: f"192.0.2.{n % 256}",
    "ipv4network": lambda n: f"192.0.2.{n % 256}/32",
    "ipv6network": lambda n: f"2001:db8::{n:x}/128",
    "fraction": lambda n: f"1/{n}",
}


class Sampler:
    """Gives full values: no nulls, and two or three distinct items in a collection.

    With `varied` it also gives nulls, defaults, other sizes and other spellings, one of which a
    validator may accept.
    """

    def __init__(self, root: Schema, chance: random.Random, *, varied: bool = False) -> None:
        self._root = root
        self._chance = chance
        self._varied = varied
        self._entered: list[str] = []
        self._turns: dict[str, int] = {}

    def sample(self, schema: Schema, name: str) -> Any:
        if "$ref" in schema:
            self._entered.append(schema["$ref"])
            value = self.sample(schemas.resolved(schema, self._root), name)
            self._entered.pop()
            return value
        if schema.get("examples") and not (self._varied and self._chance.random() < 0.1):
            return self._next_of(schema["examples"], name)
        if values := schemas.choices(schema):
            return self._next_of(values, name)
        if options := schemas.branches(schema):
            constraints = {key: schema[key] for key in schema.keys() & schemas.CONSTRAINTS}
            return self.sample(self._branch(options) | constraints, name)
        match schema.get("type"):
            case "object":
                return (
                    self._record(schema) if schemas.is_record(schema) else self._map(schema, name)
                )
            case "array":
                return self._array(schema, name)
            case "integer" | "number":
                return self._number(schema, name)
            case "boolean":
                return self._next_of([True, False], name)
            case "null":
                return None
        return self._string(schema, name)

    @property
    def _too_deep(self) -> bool:
        return len(self._entered) - len(set(self._entered)) >= _DEEPEST - 1

    def _sometimes(self) -> bool:
        return self._varied and self._chance.random() < 0.3

    def _turn(self, name: str, count: int) -> int:
        """Counts up from a start below `count`, since any field may be the key of a fan-out."""
        if name not in self._turns or self._varied:
            self._turns[name] = self._chance.randrange(count)
        self._turns[name] += 1
        return self._turns[name]

    def _next_of(self, values: list[Any], name: str) -> Any:
        return values[self._turn(name, len(values)) % len(values)]

    def _branch(self, options: list[Schema]) -> Schema:
        if self._too_deep:
            return min(options, key=lambda option: self._depth(option, ()))
        filled = [option for option in options if option.get("type") != "null"]
        if filled and filled[0].get("type") == "number":  # a Decimal's bounds are on this branch
            filled = filled[:1]
        return self._chance.choice(options if self._sometimes() or not filled else filled)

    def _depth(self, schema: Schema, within: tuple[str, ...]) -> float:
        """How deep the shallowest value of a schema is."""
        if "$ref" in schema:
            if schema["$ref"] in within:
                return math.inf
            return self._depth(schemas.resolved(schema, self._root), (*within, schema["$ref"]))
        if options := schemas.branches(schema):
            return min(self._depth(option, within) for option in options)
        needed = [schema["properties"][name] for name in schema.get("required", ())]
        needed += schema.get("prefixItems", [schema.get("items", {})] * schema.get("minItems", 0))
        return 1 + max((self._depth(part, within) for part in needed), default=0)

    def _record(self, schema: Schema) -> dict[str, Any]:
        return {
            name: self.sample(field, name)
            for name, field in schema["properties"].items()
            if name in schema.get("required", ())
            or "const" in field
            or not (self._too_deep or self._sometimes())
        }

    def _size(self, least: int, most: float) -> int:
        usual = self._chance.randint(0, 6) if self._sometimes() else self._chance.randint(2, 3)
        return int(max(least, min(0 if self._too_deep else usual, most)))

    def _distinct(self, schema: Schema, name: str, size: int) -> list[Any]:
        found: dict[str, Any] = {}
        for _ in range(10 * size):
            if len(found) < size:
                value = self.sample(schema, name)
                found[json.dumps(value)] = value
        return list(found.values())

    def _array(self, schema: Schema, name: str) -> list[Any]:
        if "prefixItems" in schema:
            return [self.sample(item, name) for item in schema["prefixItems"]]
        item, least = schema.get("items", {}), schema.get("minItems", 0)
        items = self._distinct(item, name, self._size(least, schema.get("maxItems", math.inf)))
        return items + [self.sample(item, name) for _ in range(least - len(items))]

    def _map(self, schema: Schema, name: str) -> dict[str, Any]:
        keys, values = schemas.map_parts(schema)
        size = self._size(schema.get("minProperties", 0), schema.get("maxProperties", math.inf))
        return {
            key if isinstance(key, str) else json.dumps(key): self.sample(values, name)
            for key in self._distinct(keys, f"{name} key", size)
        }

    def _number(self, schema: Schema, name: str) -> float:
        whole = schema["type"] == "integer"
        bounds = {key: Fraction(str(schema[key])) for key in schema.keys() & schemas.BOUNDS}
        low = bounds.get("exclusiveMinimum", bounds.get("minimum"))
        high = bounds.get("exclusiveMaximum", bounds.get("maximum"))
        step = Fraction(1) if whole else Fraction(1, 4)
        if not whole and low is not None and high is not None and high > low:
            step = min(step, (high - low) / 20)
        step = bounds.get("multipleOf", step)
        first = last = None
        if low is not None:
            first = low // step + 1 if "exclusiveMinimum" in bounds else math.ceil(low / step)
        if high is not None:
            last = math.ceil(high / step) - 1 if "exclusiveMaximum" in bounds else high // step
        if first is None:
            first = 1 if last is None or last > 10 else last - 99
        count = 100 if last is None else max(1, last - first + 1)
        turn = self._turn(name, min(count, 100))
        value = (first + (turn if last is None else turn % count)) * step
        return int(value) if whole else float(value)

    def _string(self, schema: Schema, name: str) -> str:
        number = 1000 + self._turn(name, 9000)
        least, most = schema.get("minLength", 0), schema.get("maxLength")
        form = schema.get("format", "")
        if form.startswith("uuid"):
            made = uuid.UUID(int=self._chance.getrandbits(128), version=4).hex
            return str(uuid.UUID(f"{made[:12]}{form[4:] or 4}{made[13:]}"))
        if form == "date-time" and self._sometimes():  # for a naive or a future one
            year, zone = self._chance.choice([2024, 2124]), self._chance.choice(["", "Z"])
            return f"{year}-01-01T00:00:00{zone}"
        if form == "date" and self._sometimes():
            return _FORMATS[form](number).replace("20", "21", 1)
        if form in _FORMATS:
            return _FORMATS[form](number)
        if "pattern" in schema:
            return matching(schema["pattern"], self._chance, least)
        text = f"{name} {number}"
        if self._sometimes():
            spellings = [text.upper(), text.title(), name, str(number), _FORMATS["email"](number)]
            text = self._chance.choice(spellings)
        # Cut from the left, which keeps the number that makes it distinct.
        return (
            text.ljust(least, "x")
            if most is None or most >= len(text)
            else text[len(text) - most :]
        )
