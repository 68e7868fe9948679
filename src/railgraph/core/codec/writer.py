"""Turns a value into JSON's own types.

What JSON lacks becomes an object with these keys: `$`, the tag of its form; `c`, the place of its
class in the table at the top; `a` and `v`, the form's args and items; and `d`, its attributes.
What occurs twice has a number under `$#` or, if it is a list, in a first element tagged `id`.
"""

from __future__ import annotations

import contextlib
import datetime
import math
import types
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from railgraph.core import hints
from railgraph.core.codec.classes import Classes, Entry, name_of
from railgraph.core.codec.errors import RefusedError
from railgraph.core.codec.forms import MODEL, SURROGATE
from railgraph.core.codec.layouts import Layout, outline
from railgraph.core.values import within

TAG, NUMBER = "$", "$#"
DEEPEST = 200
"""Leaves the reader, and the code that calls it, room within Python's recursion limit."""

_LARGEST = 10**600  # Python can be set to refuse the decimal form of anything past 640 digits


@dataclass(frozen=True, slots=True)
class Rules:
    classes: Classes
    known: Mapping[object, str] = field(default_factory=dict)
    """Names by `identity`, as in `refused`."""
    refused: Mapping[object, tuple[str, object]] = field(default_factory=dict)
    kept: dict[str, object] | None = None


def identity(held: object) -> object:
    """A bound method is made anew each time that it is looked up."""
    return (id(held.__self__), id(held.__func__)) if type(held) is types.MethodType else id(held)


def keep(kept: dict[str, object], held: object) -> Entry:
    key = f"{id(held):x}"  # no other object has it for as long as `kept` holds this one
    if kept.setdefault(key, held) is not held:
        kept[key := uuid.uuid4().hex] = held
    return {"kept": key, "name": name_of(held if isinstance(held, type) else type(held))}


class Writer:
    def __init__(self, rules: Rules, *, is_trial: bool = False) -> None:
        self._rules, self._is_trial = rules, is_trial
        self._is_watching = bool(rules.known or rules.refused)
        self._known = rules.known
        self._table: list[Entry] = []
        self._layouts: dict[type, tuple[Layout, int | None]] = {}
        self._nodes: dict[int, Any] = {}
        self._alive: list[object] = []  # or a temporary's `id` would be taken again
        self._shared: dict[int, int] = {}
        self._unfinished: set[int] = set()
        self.may_be_knotted = False
        """Whether an object is within itself, and so may be hashed before it is whole."""

    def document(self, value: object) -> Any:
        root = self.write(value, 0)
        for key, number in self._shared.items():
            if type(node := self._nodes[key]) is list:
                node.insert(0, {TAG: "id", "n": number})
            else:
                node[NUMBER] = number
        return {TAG: "typed", "classes": self._table, "value": root} if self._table else root

    def write(self, value: Any, depth: int) -> Any:
        cls = type(value)
        if cls is str:
            if (value.isascii() or not SURROGATE.search(value)) and id(value) not in self._known:
                return value
        elif cls is int:
            if -_LARGEST < value < _LARGEST:
                return value
        elif value is None or cls is bool or (cls is float and math.isfinite(value)):
            return value
        if id(value) in self._nodes:
            return self._again(value)
        if depth > DEEPEST:
            raise RecursionError
        try:
            if self._is_watching:
                if (key := identity(value)) in self._known:
                    return {TAG: "known", "name": self._known[key]}
                if key in self._rules.refused:
                    what = f"the resource `{self._rules.refused[key][0]}`, which is never stored"
                    raise RefusedError(what, is_private=True)
            if cls is list:
                return self._each(value, self._note(value, []), depth)
            if cls is dict and TAG not in value and NUMBER not in value and _are_names(value):
                return self._named(value, self._note(value, {}), depth, "[{!r}]")
            return self._formed(value, depth)
        except RefusedError:
            if self._rules.kept is None:
                raise
            return {TAG: "kept", **keep(self._rules.kept, value)}

    def _note(self, value: object, node: Any) -> Any:
        self._nodes[id(value)] = node
        self._alive.append(value)
        return node

    def _again(self, value: object) -> dict[str, Any]:
        self.may_be_knotted |= id(value) in self._unfinished
        return {TAG: "ref", "n": self._shared.setdefault(id(value), len(self._shared))}

    def _each(self, values: Iterable[Any], node: list[Any], depth: int, owner: Any = None) -> Any:
        try:
            for one in values:
                node.append(self.write(one, depth + 1))
        except RefusedError as error:
            error.steps.append(_step(owner, [*values], len(node)))
            raise
        return node

    def _named(self, values: dict[str, Any], node: Any, depth: int, step: str) -> Any:
        for name, one in values.items():
            try:
                is_plain = type(one) is str and one.isascii() and id(one) not in self._known
                node[name] = one if is_plain else self.write(one, depth + 1)
            except RefusedError as error:
                error.steps.append(step.format(name))
                raise
        return node

    def _formed(self, value: Any, depth: int) -> Any:
        if (found := self._layouts.get(cls := type(value))) is None:
            if isinstance(value, type) or hints.get_origin(value):
                return {TAG: "class", "c": self._enter(value)}
            layout = self._rules.classes.layouts.of(cls)
            place = self._enter(cls, outline(cls)) if layout.is_named else None
            found = self._layouts[cls] = layout, place
        layout, place = found
        form = layout.form
        node: dict[str, Any] = {TAG: form.tag} if place is None else {TAG: form.tag, "c": place}
        args = form.args(value) if form.args else ()
        items = form.items(value) if form.items else ()
        attributes = layout.attributes(value)
        if attributes and not _are_names(attributes):
            raise RefusedError(f"a `{cls.__qualname__}` with an attribute whose name is not text")
        if isinstance(value, BaseException):
            args, items, attributes = self._spared(value, layout, args, items)
        if args:
            node["a"] = self._each(args, [], depth, value)
            if id(value) in self._nodes:  # it is within its own args, and was written there
                return {**self._again(value), "a": node["a"]}
        if (not form.is_atom or attributes) and (args or cls is not tuple):
            self._note(value, node)
        if attributes:
            self._unfinished.add(id(value))
            node["d"] = self._named(attributes, {}, depth, ".{}")
            self._unfinished.discard(id(value))
        if items:
            node["v"] = self._each(items, [], depth, MODEL if form is MODEL else value)
        return node

    def _enter(self, hint: Any, more: Mapping[str, Any] = {}) -> int:
        kept = self._rules.kept
        entry = self._rules.classes.describe(hint) if kept is None else keep(kept, hint)
        self._table.append({**entry, **more})
        return len(self._table) - 1

    def _spared(self, error: BaseException, layout: Layout, args: Any, causes: Any) -> Any:
        """Most handlers never look at an exception, so what cannot be stored of one is left out."""
        try:
            layout.form.make(type(error), *args)
        except Exception:
            raise RefusedError(f"a `{type(error).__name__}`, which cannot be made again") from None
        if self._is_trial:
            return (), (), {}
        if self._rules.kept is not None:
            return args, causes, layout.attributes(error)
        is_at_hand = self._rules.classes.layouts.is_at_hand
        return (
            [one if not (no := self._refusal(one)) else self._stand_in(one, no) for one in args],
            [one if is_at_hand(type(one)) and not self._refusal(one) else None for one in causes],
            {name: one for name, one in layout.attributes(error).items() if not self._refusal(one)},
        )

    def _refusal(self, value: object) -> RefusedError | None:
        try:
            Writer(self._rules, is_trial=True).write(value, 0)
        except RefusedError as error:
            return error
        return None

    def _stand_in(self, value: object, refusal: RefusedError) -> str:
        """Its text, unless that could give away a resource."""
        resources = self._rules.refused.keys() & map(identity, within([value]))
        if not refusal.is_private and not resources:
            with contextlib.suppress(Exception):
                return str(value)
        return f"<{type(value).__name__}>"


def _are_names(keys: Iterable[Any]) -> bool:
    for key in keys:
        if type(key) is not str or (not key.isascii() and SURROGATE.search(key)):
            return False
    return True


def _step(owner: Any, values: list[Any], at: int) -> str:
    if owner is MODEL:
        return (".model_fields_set", ".model_extra", ".__pydantic_private__")[at]
    if isinstance(owner, dict):
        if len(values) % 2:
            return ".default_factory"
        return f"[{values[at - 1]!r}]" if at % 2 else f".keys()[{at // 2}]"
    if isinstance(owner, tuple) and hints.is_record(type(owner)):
        return f".{owner._fields[at]}"  # type: ignore[attr-defined]
    return ".tzinfo" if isinstance(owner, datetime.datetime | datetime.time) else f"[{at}]"
