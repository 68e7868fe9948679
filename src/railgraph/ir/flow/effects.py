"""What a piece of Python may do apart from giving a value.

Operators, properties and the validators of records are taken to do nothing else. Printing and
logging do not count.
"""

from __future__ import annotations

import ast
import collections
import copy
import dataclasses
import datetime
import decimal
import enum
import itertools
import json
import logging
import os
import pathlib
import re
import sys
import types
import typing
from collections.abc import Iterator
from typing import Any

from railgraph.core import hints
from railgraph.core.source import Definition, Source
from railgraph.ir.flow.scopes import UNKNOWN, Fixed, Scope, is_any
from railgraph.ir.flow.syntax import (
    Closure,
    as_definition,
    locals_of,
    mangled,
    own_nodes,
    parameters,
)

CONTAINERS = (list, dict, set, collections.Counter, collections.deque, collections.OrderedDict)
CHANGES = {"append", "extend", "insert", "add", "update", "setdefault", "appendleft", "discard"}
CHANGES |= {"pop", "popleft", "popitem", "remove", "clear", "sort", "reverse"}
"""Methods that change the container that they are called on."""

PAIRINGS = (itertools.combinations, itertools.permutations, itertools.product)
"""They read their arguments at once, so it makes no difference when their own items are read."""

_LAZY = (enumerate, zip, reversed, map, filter, *PAIRINGS)
_PURE = (
    *(abs, all, any, bin, bool, bytes, chr, divmod, float, format, frozenset, getattr, hasattr),
    *(hash, hex, int, isinstance, len, max, min, ord, pow, print, range, repr, round, slice),
    *(sorted, str, sum, super, tuple, type, json.dumps, json.loads, typing.cast, decimal.Decimal),
    *(datetime.date, datetime.timedelta, pathlib.Path, *CONTAINERS, *_LAZY),
    *(dataclasses.asdict, dataclasses.replace, copy.copy, copy.deepcopy),
)
_PURE_MODULES = {"math", "re", "statistics", "string", "textwrap", "unicodedata", "urllib.parse"}
_PURE_MODULES |= {os.path.__name__, "logging"}
_READS = {name for name in dir(str) if name[0] != "_"} | {"keys", "values", "items", "copy", "get"}
_READS |= {"model_dump", "model_dump_json", "model_copy", "isoformat", "group", "groups"}
_READS |= {"union", "intersection", "difference", "issubset", "bit_length", "decode"}
_DATA = (str, bytes, tuple, frozenset, *CONTAINERS)

Effect = tuple[ast.AST, str | None]
"""Code with an effect, and the name whose container it changes, if that is all that it does."""


def effects(node: ast.AST, scope: Scope, entered: frozenset[object] = frozenset()) -> list[Effect]:
    found: list[Effect] = []
    for part in ast.walk(node):
        match part:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=method)) if (
                method in CHANGES and scope.variable(name)
            ):
                found.append((part, name))
            case ast.Call() if not _is_pure_call(part, scope, entered):
                found.append((part, None))
            case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store() | ast.Del()):
                found.append((part, name if scope.variable(name) else None))
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
                found.append((part, None))
            case ast.Subscript() if isinstance(scope.static(part.value), collections.defaultdict):
                found.append((part, None))
            case ast.Name() if isinstance(scope.static(part), Iterator):
                found.append((part, None))
            case ast.AugAssign(target=ast.Name(id=name)):
                found.append((part, name if scope.variable(name) else None))
            case ast.AugAssign(target=ast.Subscript()) if not isinstance(part.value, ast.Constant):
                found.append((part, None))  # the element may be a list that is changed in place
            case ast.Await() | ast.Attribute(ctx=ast.Del()) | ast.With() | ast.ClassDef():
                found.append((part, None))
    return found


def late_closures(node: ast.AST, scope: Scope) -> list[ast.AST]:
    """The functions and generators in the code that may be run after it."""
    used_up: list[ast.AST] = []
    for call in ast.walk(node):
        if isinstance(call, ast.Call):
            called = scope.static(call.func)
            is_eager = is_any(called, all, any, max, min, sorted, sum, list, set, tuple, frozenset)
            if is_eager or called is dict or getattr(call.func, "attr", "") in ("join", "extend"):
                used_up += [one for one in call.args[:1] if isinstance(one, ast.GeneratorExp)]
            if is_eager:
                used_up += [keyword.value for keyword in call.keywords if keyword.arg == "key"]
    made = (part for part in ast.walk(node) if isinstance(part, Closure | ast.GeneratorExp))
    return [part for part in made if part not in used_up]


def is_fresh(value: ast.expr, scope: Scope) -> bool:
    """Whether nothing else can refer to the value, or else nothing can change it."""
    if isinstance(value, ast.Call):
        return is_any(scope.static(value.func), sorted, collections.defaultdict, *CONTAINERS)
    made = ast.List | ast.Set | ast.Dict | ast.ListComp | ast.SetComp | ast.DictComp
    return isinstance(value, made | ast.Constant | ast.JoinedStr | ast.BinOp)


def _is_pure_call(call: ast.Call, scope: Scope, entered: frozenset[object]) -> bool:
    if isinstance(call.func, Fixed):
        return call.func.held is not opaque
    handed = [scope.static(one) for one in (*call.args, *(k.value for k in call.keywords))]
    if not all(_is_pure(one, entered) for one in handed if hints.is_routine(one)):
        return False
    called = scope.static(call.func)
    if called is UNKNOWN and isinstance(call.func, ast.Attribute):
        return call.func.attr in _READS and (call.func.attr != "get" or bool(call.args))
    return _is_pure(called, entered)


def _is_pure(called: Any, entered: frozenset[object]) -> bool:
    if isinstance(called, type) and (
        hints.is_record(called) or issubclass(called, BaseException | enum.Enum)
    ):
        return True
    holder = getattr(called, "__self__", None) if hints.is_routine(called) else None
    if isinstance(holder, logging.Logger | re.Pattern) or is_any(called, *_PURE):
        return True
    if not hints.is_routine(called):
        return False
    if hints.is_record(holder) and called.__name__.startswith("model_validate"):
        return True
    if isinstance(called, types.MethodDescriptorType) or isinstance(holder, _DATA):
        return called.__name__ in _READS
    if getattr(called, "__module__", None) in _PURE_MODULES:
        return True
    function: Any = getattr(called, "__func__", called)
    definitions = definitions_of(function)
    if len(definitions) != 1 or function in entered or len(entered) > 4:
        return function in entered
    [definition] = definitions
    fixed = dict.fromkeys(parameters(definition)[:1], holder) if holder is not None else {}
    scope = Scope.around(function).inner({name: name for name in locals_of(definition)}, fixed)
    return not any(
        isinstance(part, ast.Global | ast.Nonlocal) for part in ast.walk(definition)
    ) and all(
        name is not None and _is_own(name, definition, scope)
        for statement in definition.body
        for _, name in effects(statement, scope, entered | {function})
    )


def _is_own(name: str, definition: Definition, scope: Scope) -> bool:
    """Whether the function gives the name only values that it has just made."""
    stores = {
        part
        for part in ast.walk(definition)
        if isinstance(part, ast.Name) and part.id == name and isinstance(part.ctx, ast.Store)
    }
    for part in ast.walk(definition):
        match part:
            case ast.AugAssign(target=target):
                stores -= {target}
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                stores -= {target} if is_fresh(value, scope) else set()
    return not stores and name not in parameters(definition)


def definitions_of(function: object) -> list[Definition]:
    """The function's source, if it can be read. For a lambda, that of each one on its line."""
    if not isinstance(function, types.FunctionType):
        return []
    code = function.__code__
    at = Source(code.co_filename, code.co_firstlineno)
    found = [as_definition(one, "<lambda>") for one in at.lambdas()] + [at.statement()]
    own = (one for one in found if isinstance(one, Definition) and one.name == code.co_name)
    return [mangled(one, code.co_qualname) for one in own]


def nested_in(change: ast.AST) -> str | None:
    """The name of the container that holds what this code changes, as `rows` in `rows[0].pop()`."""
    match change:
        case ast.Call(ast.Attribute(node, method)) if method in CHANGES:
            pass
        case ast.Subscript(node, ctx=ast.Store() | ast.Del()) | ast.AugAssign(node):
            pass
        case _:
            return None
    while True:
        match node:
            case ast.Subscript(inner) | ast.Call(ast.Attribute(inner, "setdefault" | "get")):
                node = inner
            case _:
                return node.id if isinstance(node, ast.Name) else None


def never_returns(called: Any) -> bool:
    if is_any(called, sys.exit, os._exit, os.abort):
        return True
    return any(
        isinstance(definition.body[-1], ast.Raise)
        and not any(isinstance(one, ast.Return | ast.Yield) for one in own_nodes(definition.body))
        for definition in definitions_of(getattr(called, "__func__", called))
    )


def opaque(*given: object) -> Any:
    """Stands, in blocks that never run, for code about which nothing is known."""
    raise AssertionError("a block that is only analysed was run")
