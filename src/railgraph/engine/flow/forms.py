"""The codec's forms for what only a flow's variables hold: cells, functions and iterators."""

from __future__ import annotations

import ast
import collections
import contextlib
import gc
import itertools
import random
import types
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import replace
from typing import Any

from railgraph.core.codec.classes import address_of, loaded
from railgraph.core.codec.errors import RefusedError
from railgraph.core.codec.forms import OBJECT, Form, atom
from railgraph.core.codec.layouts import is_users_module

_BUILTINS: dict[str, Any] = {f.__name__: f for f in (abs, iter, len, max, min, round, sorted, sum)}
_VIEWS = ("keys", "values", "items")
_SEQUENCES: tuple[Any, ...] = ([], (), "", "é", b"", bytearray(), range(0), range(2**64), set())
_SEQUENCES += (collections.OrderedDict(),)
_POOLED = (itertools.product, itertools.combinations, itertools.permutations)
_LAZY: tuple[Any, ...] = (
    *(enumerate, filter, map, reversed, zip, itertools.accumulate, itertools.chain),
    *(itertools.cycle, itertools.islice, itertools.repeat, itertools.zip_longest),
    *(type(walk(collections.deque[Any]())) for walk in (iter, reversed)),
)


def forms(known: Mapping[str, object], packages: Set[str]) -> Iterator[Form]:
    """`known` holds the code of the method's closures; `packages` are the user's own."""
    named = {id(held) for held in known.values()}
    yield from _FIXED
    yield _function(named, packages)
    yield from (_dict_iterator(view, named) for view in _VIEWS)


def cell_form(cells: Mapping[str, types.CellType], found: dict[str, types.CellType]) -> Form:
    """One of the `cells` keeps its name, even in a closure, and is put in `found` when read."""
    names = {id(cell): name for name, cell in cells.items()}

    def make(_: type, name: str | None) -> types.CellType:
        return types.CellType() if name is None else found.setdefault(name, types.CellType())

    return Form("cell", types.CellType, lambda v: [names.get(id(v))], make, _contents, _fill_cell)


def _contents(cell: types.CellType) -> list[object]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _fill_cell(cell: types.CellType, contents: list[object]) -> None:
    for value in contents:
        cell.cell_contents = value


def _function(named: Set[int], packages: Set[str]) -> Form:
    def find(address: Any) -> Any:
        match loaded(address):
            case [types.FunctionType() as found] if is_users_module(found.__module__, packages):
                return found
        raise RefusedError(f"the function `{address['path']}`, which cannot be found by its name")

    def args(function: Any) -> list[Any]:
        if id(function.__code__) in named:
            return [function.__code__, function.__globals__, function.__closure__]
        if find(address := address_of(function)) is not function:
            raise RefusedError(f"the function `{address['path']}`, whose name means another")
        return [address]

    def make(_: type, first: Any, *rest: Any) -> Any:
        return types.FunctionType(first, rest[0], closure=rest[1]) if rest else find(first)

    def items(function: Any) -> list[Any]:
        own = [function.__defaults__, function.__kwdefaults__, vars(function)]
        return own if id(function.__code__) in named else []

    def fill(function: Any, items: list[Any]) -> None:
        if id(function.__code__) in named:
            function.__defaults__, function.__kwdefaults__, function.__dict__ = items

    return Form("function", types.FunctionType, args, make, items, fill)


def _builtin_name(function: Any) -> list[str]:
    if function not in _BUILTINS.values():
        raise RefusedError(f"the function `{function.__qualname__}`, which is not plain data")
    return [function.__name__]


def _state(iterator: Any) -> Any:
    """Only `__reduce__` tells where an iterator stands. The callable that it names is not kept."""
    try:
        maker, args, *state = iterator.__reduce__()
    except (TypeError, RuntimeError):
        maker = None
    if maker not in (iter, reversed, type(iterator)):
        raise RefusedError(f"a `{type(iterator).__name__}` that cannot tell where it stands")
    return args, [one for one in state if one is not None]


def _iterator(cls: type, maker: Callable[..., Any]) -> Form:
    def make(_: type, *args: Any) -> Any:
        # These read their arguments at once, which for a `map` would call its function.
        if cls in _POOLED and not all(type(one) in (tuple, int) for one in args):
            raise TypeError(cls.__name__)
        return maker(*args)

    def fill(iterator: Any, state: list[Any]) -> None:
        for one in state:
            iterator.__setstate__(one)

    return Form(cls.__name__, cls, lambda v: _state(v)[0], make, lambda v: _state(v)[1], fill)


def _count(counter: Any) -> list[Any]:
    """From Python 3.14 `itertools` has no `__reduce__`, and only `count` shows where it stands."""
    shown = repr(counter).removeprefix("count")
    with contextlib.suppress(ValueError, SyntaxError):  # as for a `Decimal`
        return [*ast.literal_eval(f"{shown[:-1]},)")]
    return [*_state(counter)[0]]


def _dict_of(held: object) -> Any:
    return next((one for one in gc.get_referents(held) if isinstance(one, dict)), None)


def _view(owner: Any, name: str) -> Form:
    take = getattr(owner, name)
    cls = type(take(owner()))
    return Form(cls.__name__, cls, lambda v: [_dict_of(v)], lambda _, held: take(held))


def _dict_iterator(view: str, named: Set[int]) -> Form:
    """It stays tied to its dict, unless that is found by name and so may have changed."""

    def args(iterator: Any) -> list[Any]:
        try:
            [left] = iterator.__reduce__()[1]
        except RuntimeError:
            return []
        held = _dict_of(iterator)
        return [left] if held is None or id(held) in named else [held, len(held) - len(left)]

    def make(_: type, held: Any = None, taken: int | None = None) -> Any:
        if held is None:  # its dict had changed size, so it must raise
            iterator = iter(resized := {0: 0})
            resized.clear()
            return iterator
        if taken is None:
            return iter(held)
        iterator = iter(getattr(dict, view)(held))
        collections.deque(itertools.islice(iterator, taken), maxlen=0)
        return iterator

    cls = type(iter(getattr({}, view)()))
    return Form(cls.__name__, cls, args, make)


def _random(cls: type[random.Random], *state: int) -> random.Random:
    random.Random.setstate(made := random.Random.__new__(cls), (3, state, None))
    return made


_BACKWARDS: tuple[Any, ...] = ({}, {}.values(), {}.items())
_FIXED = (
    replace(OBJECT, is_abstract=False),  # a sentinel, which is copied along with all that hold it
    cell_form({}, {}),
    atom("builtin", types.BuiltinFunctionType, _builtin_name, _BUILTINS.__getitem__),
    atom("ellipsis", types.EllipsisType, lambda _: []),
    Form("ChainMap", collections.ChainMap, None, object.__new__, is_base=True),
    Form("Random", random.Random, lambda v: random.Random.getstate(v)[1], _random, is_base=True),
    *(_view(owner, name) for owner in (dict, collections.OrderedDict) for name in _VIEWS),
    *(_iterator(type(iter(one)), iter) for one in _SEQUENCES),
    *(_iterator(type(reversed(one)), iter) for one in _BACKWARDS),
    _iterator(type(reversed([])), reversed),
    _iterator(type(iter(int, 0)), iter),
    _iterator(type(iter(type("Indexed", (), {"__getitem__": None})())), iter),
    replace(_iterator(itertools.count, itertools.count), args=_count, items=lambda _: []),
    *(_iterator(cls, cls) for cls in (*_LAZY, *_POOLED)),
)
