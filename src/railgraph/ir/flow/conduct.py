"""What a function is seen to change and to read outside itself, with the helpers that it calls."""

from __future__ import annotations

import ast
import bisect
import functools
import heapq
import inspect
import itertools
import queue
import random
import types
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from railgraph.core import hints
from railgraph.core.libraries import is_users, is_users_class
from railgraph.core.source import Definition
from railgraph.core.values import within
from railgraph.ir.flow.dependence import all_locals, deciding, moves_in
from railgraph.ir.flow.effects import CHANGES, definitions_of
from railgraph.ir.flow.scopes import UNKNOWN, Scope, attribute_of, is_any
from railgraph.ir.flow.syntax import bindings, parameters, text_of

Place = tuple[int, str]
"""The `id` of an object, and one of its attributes, variables or keys; or `WHOLE`, or `ANY`."""
WHOLE = ""
"""Read by whatever takes the object itself, and changed by any change to it."""
ANY = "*"
"""Read with each attribute or key, and changed where it is not known which one is."""

_GIVE_NOTHING = CHANGES - {"setdefault", "pop", "popleft", "popitem"}
_UNCHANGING = (str, bytes, int, float, type(None), type, types.ModuleType, types.FunctionType)
_CHANGE_THEIR_FIRST = (next, setattr, heapq.heappush, heapq.heappop, bisect.insort, random.shuffle)
_DEEPEST = 5
_MOST_ELEMENTS = 50


@dataclass(slots=True)
class Conduct:
    changed_parameters: set[str] = field(default_factory=set)
    deciding_parameters: set[str] = field(default_factory=set)
    methods: set[str] = field(default_factory=set)
    """Those that it calls on its arguments, and so cannot be looked into before the run."""
    changes: dict[Place, str] = field(default_factory=dict)
    """Each with how it is written."""
    reads: set[Place] = field(default_factory=set)
    depends_on: set[Place] = field(default_factory=set)
    """The reads that may decide the value that it returns, or whether it raises."""
    raises: bool = False


def conduct_of(called: Any, given: Mapping[str, object] | None = None) -> Conduct:
    """`given` has the parameters that a call fills, as `arguments_of` finds them."""
    return _Survey().of(called, given, 0)


def arguments_of(called: Any, call: ast.Call) -> dict[str, ast.expr] | None:
    """By parameter, or `None` if that cannot be told."""
    if any(isinstance(one, ast.Starred) for one in call.args) or not all(
        k.arg for k in call.keywords
    ):
        return None
    try:
        names = hints.signature(called).parameters
    except Exception:  # a builtin, or an object whose `__getattr__` raises anything
        return None
    found = dict(zip(names, call.args, strict=False))
    return found | {keyword.arg or "": keyword.value for keyword in call.keywords}


class _Survey:
    def __init__(self) -> None:
        self._done: dict[object, Conduct] = {}

    def of(self, called: Any, given: Mapping[str, object] | None, depth: int) -> Conduct:
        first, named = list[object](), dict(given or {})
        while isinstance(called, functools.partial):
            first, named, called = [*called.args, *first], called.keywords | named, called.func
        if inspect.isclass(called):
            first, called = [UNKNOWN, *first], called.__init__
        elif callable(called) and not hints.is_routine(called) and is_users_class(type(called)):
            called = called.__call__
        if inspect.ismethod(called):
            first, called = [called.__self__, *first], called.__func__
        key = (id(called), *map(id, first), *((name, id(held)) for name, held in named.items()))
        if key not in self._done and depth < _DEEPEST:
            found = self._done[key] = Conduct()
            inner = inspect.unwrap(called) if hints.is_routine(called) else None
            for function in dict.fromkeys(f for f in (called, inner) if inspect.isfunction(f)):
                if _is_users(function) or (function is inner and not depth):
                    known = _defaults(function) if given is not None else {}
                    for definition in definitions_of(function):
                        fixed = (
                            known | dict(zip(parameters(definition), first, strict=False)) | named
                        )
                        _Reader(self, function, definition, fixed, depth).read_into(found)
        return self._done.get(key) or Conduct()


class _Reader:
    def __init__(
        self,
        survey: _Survey,
        function: types.FunctionType,
        definition: Definition,
        fixed: Mapping[str, object],
        depth: int,
    ) -> None:
        self._survey, self._depth, self._found = survey, depth, Conduct()
        self._parts = [part for statement in definition.body for part in ast.walk(statement)]
        self._moves = list(moves_in(self._parts))
        self._given = set(parameters(definition))
        steady = self._given - set(bindings(definition.body))
        fixed = {k: v for k, v in fixed.items() if k in steady and v is not UNKNOWN}
        self._given -= fixed.keys()
        self._own = all_locals(definition) - fixed.keys()
        self._scope = Scope.around(function).inner({name: name for name in self._own}, fixed)
        assignments = [one for one in definition.body if isinstance(one, ast.Assign)][::-1]
        self._rebound = {
            name: (one.end_lineno or 0, one.end_col_offset or 0)
            for one in assignments
            for name in bindings([one])
        }

    def read_into(self, found: Conduct) -> None:
        self._found, decisive = found, deciding(self._parts, self._moves, self._own)
        in_part = {one for part in self._parts for one in self._not_read_whole(part)}
        for part in self._parts:
            found.raises |= isinstance(part, ast.Raise | ast.Assert)
            if isinstance(part, ast.Call):
                self._call(part, is_deciding=part in decisive)
            elif isinstance(part, ast.AugAssign) and isinstance(part.value, ast.List | ast.Dict):
                self._change(part.target)
            elif not isinstance(part, ast.Name | ast.Attribute | ast.Subscript):
                continue
            elif isinstance(part.ctx, ast.Load):
                self._load(part, is_whole=part not in in_part, is_deciding=part in decisive)
            else:
                self._store(part)

    def _load(self, node: ast.expr, *, is_whole: bool, is_deciding: bool) -> None:
        places = {*self._slot(node), *(self._contents(node) if is_whole else ())}
        is_data = any(self._slot(node)) and not hints.is_routine(self._static(node))
        if isinstance(node, ast.Attribute | ast.Subscript) and is_data:
            owner = self._static(node.value)
            places |= {(id(owner), ANY), (id(type(owner)), getattr(node, "attr", ANY))}
            self._property(node, "fget", is_deciding)
        self._found.reads |= places
        if is_deciding:
            self._found.depends_on |= places
            self._found.deciding_parameters |= {text_of(node)} & self._given if is_whole else set()

    def _store(self, node: ast.Name | ast.Attribute | ast.Subscript) -> None:
        slots = list(self._slot(node))
        if not self._property(node, "fset", False):
            self._found.changes |= dict.fromkeys(slots, text_of(node))
        if not isinstance(node, ast.Name):
            self._change(node.value, getattr(node, "attr", ANY) if not slots else WHOLE)

    def _property(self, node: ast.expr, side: str, is_deciding: bool) -> bool:
        held = self._static(node)
        if isinstance(held, property) and isinstance(node, ast.Attribute) and getattr(held, side):
            method = functools.partial(getattr(held, side), self._static(node.value))
            self._follow(method, None, is_deciding)
        return isinstance(held, property)

    def _call(self, call: ast.Call, *, is_deciding: bool) -> None:
        called = self._static(call.func)
        holder, method = getattr(call.func, "value", None), getattr(call.func, "attr", "")
        owner = getattr(called, "__self__", None) if hints.is_routine(called) else None
        is_seeded = isinstance(owner, random.Random) and owner is not random.seed.__self__  # type: ignore[attr-defined]
        is_taken = isinstance(owner, queue.Queue | queue.SimpleQueue) and method.startswith("get")
        if is_seeded or is_taken or (method in CHANGES and not _is_users(called)):
            self._change(holder)
        if is_any(called, *_CHANGE_THEIR_FIRST) and call.args:
            self._change(call.args[0])
        elif called is not UNKNOWN:
            self._follow(called, call, is_deciding)
        else:
            for origin in self._origins(holder if method else call.func):
                self._found.methods |= {method} if self._is_given(origin) else set()
                for held in itertools.islice(within([self._static(origin)]), _MOST_ELEMENTS):
                    if not method or inspect.isfunction(getattr(type(held), method, None)):
                        self._follow(getattr(held, method) if method else held, call, is_deciding)

    def _follow(self, called: Any, call: ast.Call | None, is_deciding: bool) -> None:
        if not _may_be_users(called):
            return
        written = arguments_of(called, call) if call else None
        given = None if written is None else {k: self._static(v) for k, v in written.items()}
        found, helper = self._found, self._survey.of(called, given, self._depth + 1)
        found.changes |= helper.changes
        found.reads |= helper.reads
        found.methods |= helper.methods
        found.raises |= helper.raises
        if is_deciding or helper.raises:
            found.depends_on |= helper.reads if inspect.isclass(called) else helper.depends_on
        for name in helper.changed_parameters:
            passed = getattr(call, "args", []) if written is None else [written.get(name)]
            for one in passed:
                self._change(getattr(one, "value", None) if isinstance(one, ast.Starred) else one)

    def _change(self, changed: ast.expr | None, part: str = ANY) -> None:
        for origin in self._origins(changed):
            if self._is_given(origin):
                self._found.changed_parameters.add(text_of(origin))
            for held, _ in self._contents(origin):
                self._found.changes |= {(held, one): text_of(origin) for one in (WHOLE, part)}
            if isinstance(origin, ast.Subscript):
                self._change(origin.value, WHOLE)

    def _is_given(self, origin: ast.expr) -> bool:
        name = getattr(origin, "id", "")
        start = (origin.lineno, origin.col_offset)
        return name in self._given and start <= self._rebound.get(name, start)

    def _static(self, node: ast.expr) -> Any:
        match node:
            case ast.Subscript(holder, ast.Constant(key)):
                held = self._static(holder)
                return held.get(key, UNKNOWN) if type(held) is dict else UNKNOWN
            case ast.Attribute(ast.Subscript() as holder, name):
                return attribute_of(self._static(holder), name)
        return self._scope.static(node)

    def _origins(self, node: Any, followed: frozenset[str] = frozenset()) -> Iterator[ast.expr]:
        """The parameters and the known objects of which the value may be a part."""
        if node is not None and self._static(node) is not UNKNOWN:
            yield node
            return
        inner: list[ast.expr] = []
        match node:
            case ast.Name(name):
                yield node
                inner = [m.value for m in self._moves if m.is_alias and name in m.names - followed]
                followed |= {name}
            case ast.Call(ast.Attribute(holder, "get" | "setdefault" | "values" | "items")):
                inner = [holder]
            case ast.Attribute(holder) | ast.Subscript(holder):
                inner = [holder]
            case ast.BoolOp() | ast.IfExp():
                inner = node.values if isinstance(node, ast.BoolOp) else [node.body, node.orelse]
        for one in inner:
            yield from self._origins(one, followed)

    def _slot(self, node: ast.expr) -> Iterator[Place]:
        match node:
            case ast.Name(name) if name not in self._own:
                yield id(self._scope.cells.get(name, self._scope.globals)), name
            case ast.Attribute(holder, name) if (owner := self._static(holder)) is not UNKNOWN:
                yield id(owner), name
            case ast.Subscript(holder, ast.Constant(key)) if type(self._static(holder)) is dict:
                yield id(self._static(holder)), f"[{key!r}]"

    def _contents(self, node: ast.expr) -> Iterator[Place]:
        held = self._static(node)
        if isinstance(held, types.BuiltinMethodType | types.MethodType) and not _is_users(held):
            held = getattr(held, "__self__", None)
        if held is not UNKNOWN and not isinstance(held, (*_UNCHANGING, types.MethodType)):
            yield id(held), WHOLE

    def _not_read_whole(self, part: ast.AST) -> Iterator[ast.expr]:
        match part:
            case ast.Call(ast.Attribute(holder, method)) if method in _GIVE_NOTHING:
                yield from (part.func, holder)
            case ast.Attribute(holder) | ast.Subscript(holder):
                if isinstance(part.ctx, ast.Store) or self._static(part) is not UNKNOWN:
                    yield holder


def _is_users(routine: Any) -> bool:
    code = getattr(routine, "__code__", None) if hints.is_routine(routine) else None
    return code is not None and is_users(code.co_filename)


def _may_be_users(called: Any) -> bool:
    if hints.is_routine(called):
        return _is_users(called) or hasattr(called, "__wrapped__")
    cls = called if inspect.isclass(called) else type(called)
    return callable(called) and (is_users_class(cls) or cls is functools.partial)


def _defaults(function: types.FunctionType) -> dict[str, object]:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    last = dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False))
    return last | (function.__kwdefaults__ or {})
