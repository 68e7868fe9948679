"""Matches a CSV header to a pipeline's inputs, and reads each cell as its input's type."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import functools
import inspect
import re
from collections import Counter, abc
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal, Protocol

from pydantic import BaseModel
from typing_extensions import is_typeddict

from railgraph.core import hints
from railgraph.core.errors import InputError
from railgraph.core.hints import Hint
from railgraph.core.names import listed, near_misses, suggest
from railgraph.core.showing import counted
from railgraph.ir.steps import LABEL, Input, Program
from railgraph.rows.reading import parse_json

_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2})([.,])(\d{3})")


@dataclasses.dataclass(frozen=True, slots=True)
class _Column:
    hint: Hint
    required: bool


class Extras(Protocol):
    """What a header may have beside the names of inputs. Its methods may raise `InputError`."""

    all_inputs: str
    """The column whose cells hold every input, if `hint_of` gives it a type."""

    def name_of(self, written: str) -> str:
        """The key under which a column is read."""

    def hint_of(self, name: str) -> Hint | None:
        """The type of a column that is no input, and `None` for any other."""

    def value_of(self, name: str, cell: str, read: Callable[[], Any]) -> Any:
        """What a cell of such a column holds, if it is filled or text. `read` reads it by type."""


class Columns:
    """A header that fits the pipeline. Where commas mark decimals, a point may mark thousands."""

    def __init__(
        self, header: list[str], program: Program, extras: Extras | None, *, has_decimal_comma: bool
    ) -> None:
        self._header = [name.strip() for name in header]
        self._has_decimal_comma = has_decimal_comma
        known = [one.name for one in program.inputs]
        by_case = {name.lower(): name for name in known}
        names = map(extras.name_of, self._header) if extras else self._header
        self._names = [name if name in known else by_case.get(name.lower(), name) for name in names]
        named = [name for name in self._names if name]
        if twice := [name for name, count in Counter(named).items() if count > 1]:
            raise InputError(f"it names the column {listed(twice)} more than once")
        self._width = max(place for place, name in enumerate(self._names, 1) if name)
        further = {name: extras.hint_of(name) for name in named} if extras else {}
        self._extras = extras
        self._further = {k: _Column(v, required=True) for k, v in further.items() if v is not None}
        named = [name for name in named if name not in self._further]
        wanted = {one.name: _Column(one.hint, one.required) for one in program.inputs}
        whole = next((one for one in program.inputs if one.whole and one.name not in named), None)
        if whole is not None:
            del wanted[whole.name]
            wanted = _fields(whole, named) | wanted
        is_given = extras is not None and extras.all_inputs in self._further
        absent = [name for name in wanted if name not in named and not is_given]
        others = [name for name in named if name not in (*wanted, LABEL)]
        for name in others:
            # It may be meant for an input that has no column. A record decides for itself about
            # other keys, but would drop a misspelt one.
            if any(near_misses(name, absent)) if whole else absent:
                hint = suggest(name, wanted, "its inputs are")
                raise InputError(f"`{name[:80]}` is no input of `{program.name}`: {hint}")
        if missing := [name for name in absent if wanted[name].required]:
            raise InputError(f"it has no column for the input {listed(missing)}")
        self._wanted = wanted | self._further
        self.ignored = [] if whole else others

    def read(self, cells: list[str]) -> dict[str, Any]:
        if len(cells) < self._width or any(cell.strip() for cell in cells[self._width :]):
            hint = "; put quotes around a cell that holds the delimiter"
            raise InputError(
                f"it has {counted(len(cells), 'cell')}, but the header has {self._width}"
                + (hint if len(cells) > self._width else "")
            )
        if self._width > 1 and all(
            a.strip() == b for a, b in zip(cells, self._header, strict=False)
        ):
            raise InputError("it repeats the header")
        values: dict[str, Any] = {}
        for place, (name, cell) in enumerate(zip(self._names, cells, strict=False), 1):
            if name in self.ignored:
                continue
            column = self._wanted.get(name, _Column(str, required=False))
            kinds = hints.members(column.hint)
            is_text = any(map(_is_text, kinds))
            if cell.strip() and not name:
                raise InputError(f"column {place} has a value, but no name in the header")
            if cell.strip() or (column.required and is_text and hints.NoneType not in kinds):
                read = functools.partial(self._value, name, cell, kinds)
                extras = self._extras if name in self._further else None
                values[name] = extras.value_of(name, cell, read) if extras else read()
            elif column.required and hints.NoneType in kinds:
                values[name] = None
        return values

    def _value(self, name: str, cell: str, kinds: list[Hint]) -> Any:
        """Numbers, dates and the like are left for the run to parse."""
        if any(map(_is_text, kinds)):
            return cell
        cell = cell.strip()
        for kind in kinds:
            for choice in _choices(kind):
                if cell == str(choice.value if isinstance(choice, enum.Enum) else choice):
                    return choice
        if cell == "null" and hints.NoneType in kinds:
            return None
        shapes = [_is_structured(kind) for kind in kinds if kind is not hints.NoneType]
        if all(shapes) or (any(shapes) and cell.startswith(("[", "{"))):
            return parse_json(cell, f"the cell of `{name}`")
        if any(kind in (int, float, Decimal) for kind in kinds):
            has_fraction, has_comma = float in kinds or Decimal in kinds, self._has_decimal_comma
            return number_text(name, cell, has_fraction=has_fraction, has_decimal_comma=has_comma)
        # pydantic would take a spreadsheet's day number for seconds since 1970.
        is_date = any(hints.is_subclass(kind, datetime.date) for kind in kinds)
        if is_date and len(shapes) == 1 and re.fullmatch(r"[\d.]+", cell):
            raise InputError(f"`{name}` is {cell}, which is ambiguous; write a date as 2024-01-31")
        return cell


def number_text(name: str, cell: str, *, has_fraction: bool, has_decimal_comma: bool) -> str:
    """pydantic would take 1.000 for one, and an export's NaN for a value."""
    if cell.lower().lstrip("+-") in ("nan", "inf", "infinity"):
        raise InputError(f"`{name}` is {cell}, which is no finite number")
    if grouped := _GROUPED.fullmatch(cell):
        left, mark, right = grouped.groups()
        if mark == "," or has_decimal_comma or not has_fraction:
            other = f"{left}.{right}0" if has_fraction else left
            raise InputError(
                f"`{name}` is {cell}, which is ambiguous; write {left}{right} or {other}"
            )
    is_decimal = has_decimal_comma and re.fullmatch(r"[+-]?\d+,\d+", cell)
    return cell.replace(",", ".") if is_decimal else cell


def _fields(whole: Input, named: list[str]) -> dict[str, _Column]:
    """The columns that make up an input which takes the whole row."""
    cls, arguments = hints.split(whole.hint)
    if not hints.is_record(whole.hint):
        is_mapping = hints.is_subclass(cls, abc.Mapping) and len(arguments) == 2
        return dict.fromkeys(named, _Column(arguments[1], required=False)) if is_mapping else {}
    types = hints.fields(whole.hint, whole.names)
    if issubclass(cls, BaseModel):
        return {
            field.alias if field.alias and name not in named else name: _Column(
                types[name], field.is_required()
            )
            for name, field in cls.model_fields.items()
        }
    if is_typeddict(cls):
        required = hints.required_keys(whole.hint, whole.names)
    else:
        taken = inspect.signature(cls).parameters.values()
        required = {one.name for one in taken if one.default is one.empty}
    return {name: _Column(hint, name in required) for name, hint in types.items()}


def _is_text(kind: Hint) -> bool:
    cls = hints.split(kind)[0]
    return cls in (Any, object) or (hints.is_subclass(cls, str) and not _choices(kind))


def _is_structured(kind: Hint) -> bool:
    cls = hints.split(kind)[0]
    is_collection = hints.is_subclass(cls, abc.Iterable) and not hints.is_subclass(cls, str | bytes)
    return is_collection or hints.is_record(kind)


def _choices(kind: Hint) -> tuple[Any, ...]:
    cls, arguments = hints.split(kind)
    return arguments if cls is Literal else tuple(cls) if hints.is_subclass(cls, enum.Enum) else ()
