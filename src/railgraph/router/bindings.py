"""Names the code behind a tool, in a way that is the same in each process."""

from __future__ import annotations

import functools
import hashlib
import inspect
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any

from railgraph.core import hints
from railgraph.core.secrets import secrets_in

_DEEPEST = 4


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def binding_of(function: object) -> str:
    """Covers its code, and the plain values and functions that it has captured so far."""
    return digest("\n".join(_facts(function, _DEEPEST)))


def bound_by(partial: functools.partial[Any]) -> dict[Any, object]:
    """What it has settled, by the names of the parameters where they are known."""
    try:
        names = dict(enumerate(hints.signature(partial.func).parameters))
    except (TypeError, ValueError):
        names = {}
    return {**{names.get(at, at): held for at, held in enumerate(partial.args)}, **partial.keywords}


def _facts(function: Any, depth: int) -> Iterator[str]:
    if isinstance(function, functools.partial):
        yield from _facts(function.func, depth)
        yield from _captured(bound_by(function), depth)
    elif inspect.ismethod(function):
        yield from _facts(function.__func__, depth)
    elif inspect.isfunction(function):
        code = function.__code__
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        defaults = zip(
            code.co_varnames[: code.co_argcount][::-1],
            (function.__defaults__ or ())[::-1],
            strict=False,
        )
        yield _code(code)
        yield from _captured({name: _content(cell) for name, cell in cells.items()}, depth)
        yield from _captured({**dict(defaults), **(function.__kwdefaults__ or {})}, depth)
    else:
        yield str(getattr(function, "__qualname__", type(function).__qualname__))
        if inspect.isfunction(method := inspect.getattr_static(type(function), "__call__", None)):
            yield from _facts(method, depth)


def _captured(values: Mapping[Any, object], depth: int) -> Iterator[str]:
    for name, held in values.items():
        if type(held) in (str, int, float, bool) and not secrets_in({name: held}):
            yield f"{name}={held!r}"
        elif depth and (inspect.isroutine(held) or isinstance(held, functools.partial)):
            yield from _facts(held, depth - 1)


def _content(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # a variable that is not set yet
        return None


def _code(code: CodeType) -> str:
    return repr((code.co_code, code.co_names, [_constant(one) for one in code.co_consts]))


def _constant(value: object) -> str:
    if isinstance(value, CodeType):
        return _code(value)
    return repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)
