"""All that a spec's template or condition can do with a value, and what each operation costs."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import enum
import functools
import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sized
from contextvars import ContextVar
from typing import Any

import jinja2
from jinja2.exceptions import SecurityError
from jinja2.runtime import LoopContext
from pydantic import BaseModel

from railgraph.core.templates import to_json
from railgraph.core.values import as_text
from railgraph.pipeline.spec import limits

Operation = Callable[..., Any]

_STOCK: Any = jinja2.Environment()
_LEFT: ContextVar[list[int]] = ContextVar("left")
_LARGEST_BITS = 1024
_FIXED_FIELDS: dict[type, tuple[str, ...]] = {
    enum.Enum: ("name", "value"),
    datetime.datetime: ("year", "month", "day", "hour", "minute", "second"),
    datetime.date: ("year", "month", "day"),
    LoopContext: ("index", "index0", "revindex", "revindex0", "first", "last", "length"),
}


@contextlib.contextmanager
def allowance() -> Iterator[None]:
    token = _LEFT.set([limits.WORK])
    try:
        yield
    finally:
        _LEFT.reset(token)


def spend(cost: int) -> None:
    left = _LEFT.get()
    left[0] -= max(cost, 0)
    if left[0] < 0:
        raise SecurityError(
            f"a template or a condition of a spec went over its limit of {limits.WORK:,} "
            f"characters or {limits.WORK // limits.STEP:,} steps"
        )


def weigh(value: Any) -> Any:
    """Pay for all of a value. A part that it holds twice is paid for twice, as printing it is."""
    pending = [value]
    spend(limits.STEP)
    while pending:
        held = pending.pop()
        if isinstance(held, str | bytes):
            spend(len(held))
        elif isinstance(held, int):
            if held.bit_length() > _LARGEST_BITS:
                raise SecurityError(f"a number is over the limit of {_LARGEST_BITS} bits")
        elif isinstance(held, list | tuple | set | frozenset | dict):
            spend(len(held) * limits.STEP)
            pending += [*held, *held.values()] if isinstance(held, dict) else held
        elif isinstance(held, BaseModel) or dataclasses.is_dataclass(held):
            pending.append([getattr(held, name) for name in fields_of(held)])
    return value


def fields_of(value: Any) -> Collection[str]:
    """The attributes that hold a value's data. Reading any other could run code."""
    if isinstance(value, BaseModel):
        cls = type(value)
        return [*cls.model_fields, *cls.model_computed_fields, *(value.model_extra or ())]
    if isinstance(value, type):
        return ()
    if dataclasses.is_dataclass(value):
        return [field.name for field in dataclasses.fields(value)]
    if isinstance(value, tuple):
        return getattr(value, "_fields", ())
    return next((names for cls, names in _FIXED_FIELDS.items() if isinstance(value, cls)), ())


def arithmetic(symbol: str, left: Any, right: Any) -> Any:
    for held, times in ((left, right), (right, left)):
        if symbol == "*" and isinstance(held, Sized) and isinstance(times, int):
            spend(len(held) * times * (1 if isinstance(held, str) else limits.STEP))
    if symbol == "%" and isinstance(left, str | bytes):
        raise SecurityError("`%` takes numbers; join text with `~`")
    return (operator.mul if symbol == "*" else operator.mod)(left, right)


def _paid(operation: Operation, *, by_item: bool = False) -> Operation:
    """`map` and `select` call operations by name, so each pays for itself."""

    @functools.wraps(operation)
    def paid(*given: Any, **named: Any) -> Any:
        for value in (*given, *named.values()):
            weigh(value)
            if by_item and isinstance(value, str | bytes):
                spend(len(value) * limits.STEP)
        result = operation(*given, **named)
        return weigh(list(result) if isinstance(result, Iterator) else result)

    return paid


def _picked(environment: jinja2.Environment, items: Any, attribute: str | None) -> list[Any]:
    pick = jinja2.filters.make_attrgetter(environment, attribute)
    return [weigh(pick(item)) for item in items]


@jinja2.pass_environment
def _join(environment: Any, items: Any, d: str = "", attribute: str | None = None) -> str:
    texts = [_text(item) for item in _picked(environment, items, attribute)]
    spend(len(texts) * len(d))
    return d.join(texts)


@jinja2.pass_environment
def _sum(environment: Any, items: Any, attribute: str | None = None, start: float = 0) -> Any:
    if not isinstance(start, int | float):
        raise SecurityError("`sum` takes numbers; join lists with `+`")
    return sum(_picked(environment, items, attribute), start)


def _text(value: object) -> str:
    return str(value) if isinstance(value, jinja2.Undefined) else as_text(value)


def _replace(value: object, old: str, new: str, count: int = -1) -> str:
    text = _text(value)
    spend(text.count(old) * len(new))
    return text.replace(old, new, count)


def _strip(value: object, chars: str | None = None) -> str:
    text = _text(value)
    spend(len(text) * (len(chars or "") // 8))
    return text.strip(chars)


def _round(value: float, precision: int = 0, method: Any = "common") -> float:
    return jinja2.filters.do_round(value, _small(precision), method)


def _indent(value: object, width: int = 4, first: bool = False, blank: bool = False) -> str:
    text = _text(value)
    spend(len(text) * (1 + operator.index(width) // 8))
    spend((len(text.splitlines()) + 1) * width)
    return jinja2.filters.do_indent(text, width, first, blank)


def _range(*bounds: int) -> list[int]:
    numbers = range(*bounds)
    spend(len(numbers[: limits.WORK]) * limits.STEP)
    return list(numbers)


def _small(number: int) -> int:
    if not -16 <= number <= 16:
        raise SecurityError(f"a precision or an indent of {number} is over the limit of 16")
    return number


def _split(text: str, sep: str | None = None, maxsplit: int = -1) -> list[str]:
    most = limits.WORK // limits.STEP
    return text.split(sep, maxsplit if 0 <= maxsplit < most else most)


def _method(cls: type, name: str, operation: Operation | None = None) -> Operation:
    def call(value: Any, *given: Any, **named: Any) -> Any:
        if isinstance(value, jinja2.Undefined):
            value._fail_with_undefined_error()
        if not isinstance(value, cls):
            raise SecurityError(f"a `{type(value).__name__}` has no method `{name}` in a spec")
        return (operation or getattr(cls, name))(value, *given, **named)

    return _paid(call)


def _length(value: Sized) -> int:
    spend(limits.STEP)
    return len(value)


_ON_VALUES = "abs capitalize d default first float int last lower title truncate upper wordcount"
_ON_ITEMS = "dictsort groupby items list map max min reject rejectattr reverse select selectattr"
FILTERS: dict[str, Operation] = {
    **{name: _paid(_STOCK.filters[name]) for name in _ON_VALUES.split()},
    **{n: _paid(_STOCK.filters[n], by_item=True) for n in f"{_ON_ITEMS} sort unique".split()},
    # Jinja's own versions of these take an argument that multiplies their work.
    "indent": _paid(_indent),
    "join": _paid(_join),
    "replace": _paid(_replace),
    "round": _paid(_round),
    "sum": _paid(_sum),
    "tojson": _paid(lambda value, indent=None: to_json(value, indent and _small(indent))),
    "trim": _paid(_strip),
    "string": _paid(_text),
    "count": _length,
    "length": _length,
}
TESTS: dict[str, Operation] = {
    **{
        name: _paid(test)
        for name, test in _STOCK.tests.items()
        if name not in ("divisibleby", "even", "odd")  # on text, their `%` would format it
    },
    "divisibleby": _paid(lambda value, num: arithmetic("%", value, num) == 0),
    "even": _paid(lambda value: arithmetic("%", value, 2) == 0),
    "odd": _paid(lambda value: arithmetic("%", value, 2) == 1),
    **{name: _paid(_STOCK.tests[name.lower()]) for name in ("None", "True", "False")},
}
FUNCTIONS: dict[str, Operation] = {
    **{name: _paid(f) for name, f in (("abs", abs), ("int", int), ("float", float))},
    **{f.__name__: _paid(f, by_item=True) for f in (all, any, max, min)},
    **{name: FILTERS[name] for name in ("round", "sum")},
    "len": _length,
    "range": _paid(_range),
    "str": FILTERS["string"],
}
METHODS: dict[str, Operation] = {
    **{name: _method(str, name) for name in ("lower", "upper", "startswith", "endswith")},
    "join": _method(str, "join", lambda text, items: _join(_STOCK, items, text)),
    "replace": _method(str, "replace", _replace),
    "split": _method(str, "split", _split),
    "splitlines": _method(str, "splitlines"),
    "strip": _method(str, "strip", _strip),
    "get": _method(Mapping, "get"),
    "items": _method(Mapping, "items", lambda held: list(held.items())),
    "keys": _method(Mapping, "keys", list),
    "values": _method(Mapping, "values", lambda held: list(held.values())),
}
