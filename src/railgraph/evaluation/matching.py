"""Whether an output is the value that was expected."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import math
import unicodedata
from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from typing import Any

import numpy as np
from pydantic import BaseModel, RootModel

from railgraph.core.errors import InputError
from railgraph.core.showing import plain
from railgraph.rows.columns import number_text
from railgraph.rows.reading import parse_json

Path = tuple[str, ...]


class Untyped(str):
    """A CSV cell for an output that may be text or something else. It equals either reading."""

    __slots__ = ()


class _Missing:
    def __repr__(self) -> str:
        return "<missing>"


_MISSING = _Missing()
"""A field that the output lacks. It equals only an empty cell."""


def part_of(value: Any, path: Path) -> Any:
    for name in path:
        if value is None:
            break
        if name in getattr(type(value), "model_computed_fields", getattr(value, "_fields", ())):
            value = getattr(value, name)
        elif isinstance(held := _opened(value), Mapping):
            keys = (key for key in held if str(plain(key)) == name)
            value = held.get(name if name in held else next(keys, name), _MISSING)
        else:
            value = _MISSING
    return value


def same(expected: Any, got: Any) -> bool:
    """As `==`, but `True` is not 1, floats may differ by rounding, and JSON equals its source."""
    is_record = isinstance(expected, BaseModel) or dataclasses.is_dataclass(expected)
    if got is _MISSING:
        return isinstance(expected, Untyped) and not expected.strip()
    if is_record and _is_another_record(expected, got):
        return False
    expected, got = _opened(expected), _opened(got)
    if isinstance(expected, Untyped):
        expected = read_like(expected, got)
    if isinstance(expected, bool) or isinstance(got, bool):
        return expected is got
    if isinstance(expected, float | int) and isinstance(got, float):
        return math.isclose(expected, got, rel_tol=1e-12)
    if isinstance(expected, float) and isinstance(got, Decimal):
        return Decimal(repr(expected)) == got
    if isinstance(expected, Mapping) and isinstance(got, Mapping):
        ours, theirs = ({str(plain(k)): v for k, v in one.items()} for one in (expected, got))
        is_keyed_alike = ours.keys() == theirs.keys() and len(expected) == len(got)
        return is_keyed_alike and all(same(ours[key], theirs[key]) for key in ours)
    if isinstance(expected, Set) and isinstance(got, Set):
        return expected == got
    if _is_list(expected) and isinstance(got, Set):
        is_within = all(any(same(one, held) for one in expected) for held in got)
        return is_within and len(expected) == len(got)
    if _is_list(expected) and _is_list(got):
        return len(expected) == len(got) and all(map(same, expected, got))
    if isinstance(expected, str) and isinstance(got, str):  # é may be one character or two
        return unicodedata.normalize("NFC", expected) == unicodedata.normalize("NFC", got)
    if isinstance(expected, str):
        return bool(expected == plain(got))  # such as a date, where the type is not declared
    return bool(expected == got)


def read_like(expected: Any, got: Any) -> Any:
    """With each `Untyped` cell read by what the output has in its place. Raises `InputError`."""
    if type(expected) is dict:
        return {name: read_like(one, part_of(got, (name,))) for name, one in expected.items()}
    if not isinstance(expected, Untyped):
        return expected
    if isinstance(got := _opened(got), str):
        return str(expected)
    cell = expected.strip()
    if isinstance(got, int | float | Decimal) and not isinstance(got, bool):
        has_comma = "," in cell
        has_fraction = has_comma or not isinstance(got, int)
        cell = number_text("expected", cell, has_fraction=has_fraction, has_decimal_comma=has_comma)
    with contextlib.suppress(InputError):
        return parse_json(_as_json(cell) or "null", "")
    return cell


def _is_another_record(expected: object, got: object) -> bool:
    return not isinstance(got, type(expected) | Mapping)


def _as_json(cell: str) -> str:
    """A spreadsheet writes TRUE."""
    return cell.lower() if cell.lower() in ("true", "false") else cell


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _opened(value: Any) -> Any:
    if isinstance(value, RootModel):
        return _opened(value.root)
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {one.name: getattr(value, one.name) for one in dataclasses.fields(value)}
    if isinstance(value, np.bool_ | np.number):
        return value.item()
    return value.value if isinstance(value, enum.Enum) else value
