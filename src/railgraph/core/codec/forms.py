"""How each standard type is taken apart and put together. Reading calls nothing but these."""

from __future__ import annotations

import base64
import collections
import datetime as dt
import decimal
import enum
import fractions
import functools
import ipaddress
import itertools
import pathlib
import re
import sys
import types
import uuid
import zoneinfo
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pydantic_core
from pydantic import BaseModel

from railgraph.core.codec.errors import RefusedError
from railgraph.core.values import jsonable

SURROGATE = re.compile("([\ud800-\udfff])")


@dataclass(frozen=True, slots=True)
class Form:
    """A value is made from its `args`, and then filled with its `items`, which may refer to it."""

    tag: str
    cls: type
    args: Callable[[Any], Sequence[Any]] | None
    make: Callable[..., Any]
    """Takes the class, which is a subclass of `cls` only if `is_base`, and then the `args`."""
    items: Callable[[Any], Sequence[Any]] | None = None
    fill: Callable[[Any, list[Any]], object] | None = None
    is_base: bool = False
    is_atom: bool = False
    """Immutable and small, so that its identity does not matter."""
    is_abstract: bool = False
    """Only its subclasses are stored."""


def atom(tag: str, cls: type, args: Callable[[Any], Any], make: Any = None) -> Form:
    return Form(tag, cls, args, lambda _, *given: (make or cls)(*given), is_atom=True)


def _scalar(cls: Any, args: Callable[[Any], Any], parse: Callable[..., Any]) -> Form:
    def make(sub: type, *given: Any) -> Any:
        return cls.__new__(sub, parse(*given))

    return Form(cls.__name__, cls, args, make, is_base=True, is_atom=True)


def _frozen(cls: Any) -> Form:
    def make(sub: type, *given: Any) -> Any:
        return cls.__new__(sub, given)

    return Form(cls.__name__, cls, lambda v: [*cls.__iter__(v)], make, is_base=True)


def _collection(cls: Any, add: Any, args: Any = None, make: Any = None) -> Form:
    def fill(held: Any, items: list[Any]) -> None:
        cls.clear(held)
        add(held, items)

    make = make or cls.__new__
    return Form(cls.__name__, cls, args, make, lambda v: [*cls.__iter__(v)], fill, is_base=True)


def _mapping(cls: Any, base: Any = dict, args: Any = None, make: Any = None) -> Form:
    def items(held: Any) -> list[Any]:
        return [*itertools.chain.from_iterable(base.items(held))]

    def fill(held: Any, items: list[Any]) -> None:
        base.clear(held)
        for key, value in zip(items[::2], items[1::2], strict=True):
            base.__setitem__(held, key, value)

    return Form(cls.__name__, cls, args, make or base.__new__, items, fill, is_base=True)


def _deque(cls: Any, maxlen: int | None) -> Any:
    collections.deque.__init__(made := collections.deque.__new__(cls), (), maxlen)
    return made


def _defaultdict(cls: Any, factory: Any) -> Any:
    collections.defaultdict.__init__(made := collections.defaultdict.__new__(cls), factory)
    return made


def _pieces(text: str) -> list[str | int]:
    """UTF-8 has no surrogates, and JSON's escapes would join two that are neighbours."""
    return [ord(one) if at % 2 else one for at, one in enumerate(SURROGATE.split(text))]


def _joined(*pieces: str | int) -> str:
    return "".join(chr(one) if isinstance(one, int) else one for one in pieces)


def _base64(data: Any) -> list[str]:
    return [base64.b64encode(data).decode()]


def _clock(cls: Any) -> Form:
    return atom(
        cls.__name__,
        cls,
        lambda v: [v.replace(tzinfo=None).isoformat(), v.tzinfo, v.fold],
        lambda text, zone, fold: cls.fromisoformat(text).replace(tzinfo=zone, fold=fold),
    )


_zones = functools.cache(zoneinfo.available_timezones)


def _zone(key: str) -> str:
    # `ZoneInfo` turns a key that it has no file for into the name of a package, and imports it.
    if key not in _zones():
        raise RefusedError(f"the time zone `{key}`, which this system does not list")
    return key


def _member(member: enum.Enum) -> list[Any]:
    """The name finds it again; the value is for display."""
    value = member._value_
    if isinstance(member, enum.Flag):
        return [None, value]
    if type(member).__members__.get(member._name_) is not member:
        raise RefusedError(f"`{member!r}`, which its enum does not list")
    try:
        return [member._name_, value if type(value) in (str, int) else jsonable(value)]
    except ValueError:
        return [member._name_, member._name_]


def _find_member(cls: Any, name: str | None, value: Any) -> Any:
    if issubclass(cls, enum.Flag):
        return cls(value)
    if name not in cls.__members__:
        raise RefusedError(f"`{cls.__name__}.{name}`, which no longer exists")
    return cls.__members__[name]


def _model_items(model: BaseModel) -> list[Any]:
    unset = model.__dict__.keys() ^ model.__pydantic_fields_set__
    extra, private = model.__pydantic_extra__, model.__pydantic_private__
    return [sorted(unset), extra, private] if unset or (extra, private) != (None, None) else []


def _fill_model(model: BaseModel, items: list[Any]) -> None:
    unset, extra, private = items or ([], None, None)
    if type(unset) is not list:  # reading a stored `map` would call its function
        raise TypeError(unset)
    object.__setattr__(model, "__pydantic_fields_set__", model.__dict__.keys() ^ unset)
    if not model.__pydantic_root_model__:  # whose class has them, and they would land in `__dict__`
        object.__setattr__(model, "__pydantic_extra__", extra)
    if private is not None or not model.__pydantic_root_model__:
        object.__setattr__(model, "__pydantic_private__", private)


def _array_args(array: Any) -> list[Any]:
    if array.dtype.kind not in "biufcmMSU" or array.dtype.metadata:
        raise RefusedError(f"an array of `{array.dtype}`, which is not a plain dtype")
    is_scalar = not isinstance(array, sys.modules["numpy"].ndarray)
    return [array.dtype.str, None if is_scalar else [*array.shape], *_base64(array.tobytes())]


def _array(_: type, dtype: str, shape: list[int] | None, data: str) -> Any:
    if (numpy := sys.modules.get("numpy")) is None:
        raise RefusedError("a numpy array, and numpy is not imported")
    if numpy.dtype(dtype).kind not in "biufcmMSU":
        raise ValueError(dtype)
    array = numpy.ndarray(shape or (), dtype, bytearray(base64.b64decode(data)))
    return array[()] if shape is None else array


def is_numpys(cls: type) -> bool:
    numpy = sys.modules.get("numpy") if cls.__module__ == "numpy" else None
    return numpy is not None and (cls is numpy.ndarray or issubclass(cls, numpy.generic))


def _written(*classes: type) -> Iterator[Form]:
    return (atom(cls.__name__, cls, lambda v: [str(v)]) for cls in classes)


def _url(cls: Any) -> Form:
    return atom(cls.__name__, cls, lambda v: [str(v)], lambda t: cls(t, preserve_empty_path=True))


def by_class(forms: Iterable[Form]) -> dict[type, Form]:
    return {form.cls: form for form in forms}


ARRAY = Form("array", type("ndarray", (), {}), _array_args, _array)
ENUM = Form("enum", enum.Enum, _member, _find_member, is_base=True, is_atom=True)
MODEL = Form("model", BaseModel, None, object.__new__, _model_items, _fill_model, is_base=True)
OBJECT = Form("object", object, None, object.__new__, is_base=True, is_abstract=True)
STANDARD = (
    *(ARRAY, ENUM, MODEL, OBJECT),
    _scalar(str, _pieces, _joined),
    _scalar(int, lambda v: [hex(v)], lambda text: int(text, 16)),
    _scalar(float, lambda v: [float.__repr__(v)], float),
    _scalar(bytes, _base64, base64.b64decode),
    Form("bytearray", bytearray, _base64, lambda _, text: bytearray(base64.b64decode(text))),
    *map(_frozen, (tuple, frozenset)),
    _collection(list, list.extend),
    _collection(set, set.update),
    _collection(collections.deque, collections.deque.extend, lambda v: [v.maxlen], _deque),
    *map(_mapping, (dict, collections.Counter)),
    _mapping(collections.OrderedDict, collections.OrderedDict),
    _mapping(collections.defaultdict, dict, lambda v: [v.default_factory], _defaultdict),
    Form("namespace", types.SimpleNamespace, None, types.SimpleNamespace.__new__, is_base=True),
    atom("complex", complex, lambda v: [v.real, v.imag]),
    atom("Fraction", fractions.Fraction, lambda v: [v.numerator, v.denominator]),
    *(atom(cls.__name__, cls, lambda v: [v.start, v.stop, v.step]) for cls in (range, slice)),
    atom("Pattern", re.Pattern, lambda v: [v.pattern, v.flags], re.compile),
    atom("date", dt.date, lambda v: [v.isoformat()], dt.date.fromisoformat),
    *map(_clock, (dt.time, dt.datetime)),
    atom("timedelta", dt.timedelta, lambda v: [v.days, v.seconds, v.microseconds]),
    Form("tzinfo", dt.tzinfo, None, dt.tzinfo.__new__, is_base=True, is_abstract=True),
    atom("timezone", dt.timezone, lambda v: v.__getinitargs__()),
    atom(
        "zone", zoneinfo.ZoneInfo, lambda v: [_zone(v.key)], lambda k: zoneinfo.ZoneInfo(_zone(k))
    ),
    atom("TzInfo", pydantic_core.TzInfo, lambda v: [v.utcoffset(None).total_seconds()]),
    *map(_url, (pydantic_core.Url, pydantic_core.MultiHostUrl)),
    *_written(decimal.Decimal, uuid.UUID),
    *_written(pathlib.PurePosixPath, pathlib.PureWindowsPath, type(pathlib.Path())),
    *_written(ipaddress.IPv4Address, ipaddress.IPv4Network, ipaddress.IPv4Interface),
    *_written(ipaddress.IPv6Address, ipaddress.IPv6Network, ipaddress.IPv6Interface),
)
