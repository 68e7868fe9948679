"""What a function is seen to change and to read outside itself, with the helpers that it calls."""

from __future__ import annotations

import ast
import functools
import inspect
import random
import types
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from railgraph.core.libraries import is_users
from railgraph.core.source import Definition
from railgraph.ir.flow.effects import CHANGES, definitions_of
from railgraph.ir.flow.scopes import UNKNOWN, Scope
from railgraph.ir.flow.syntax import Closure, bindings, locals_of, parameters, root_of, text_of

Place = tuple[int, str]
"""The `id` of an object with one of its attributes or variables, or with "" for its contents."""

_GIVE_NOTHING = CHANGES - {"setdefault", "pop", "popleft", "popitem"}
_UNCHANGING = (str, bytes, int, float, type(None), type, types.ModuleType, types.FunctionType)
_DEEPEST = 5


@dataclass(slots=True)
class Conduct:
    changed_parameters: set[str] = field(default_factory=set)
    methods: set[str] = field(default_factory=set)
    """Those that it calls on its arguments, and so cannot be looked into before the run."""
    changes: dict[Place, str] = field(default_factory=dict)
    """Each with how it is written."""
    reads: set[Place] = field(default_factory=set)
    depends_on: set[Place] = field(default_factory=set)
    """The reads that may decide the value that it returns, or whether it raises."""
    raises: bool = False


def conduct_of(called: Any, entered: frozenset[object] = frozenset()) -> Conduct:
    found = Conduct()
    while isinstance(called, functools.partial):
        called = called.func
    if not inspect.isroutine(called) and not inspect.isclass(called) and callable(called):
        called = called.__call__
    holder = called.__self__ if inspect.ismethod(called) else UNKNOWN
    function = inspect.unwrap(getattr(called, "__func__", called))
    if isinstance(function, types.FunctionType) and function not in entered:
        is_read = is_users(function.__code__.co_filename) or not entered
        for definition in definitions_of(function) if is_read and len(entered) < _DEEPEST else ():
            fixed = dict.fromkeys(parameters(definition)[: holder is not UNKNOWN], holder)
            scope = Scope.around(function).inner({n: n for n in _locals(definition)}, fixed)
            _Reader(definition, scope, found, entered | {function}).read()
    return found


class _Reader:
    def __init__(
        self, definition: Definition, scope: Scope, found: Conduct, entered: frozenset[object]
    ) -> None:
        self._scope, self._found, self._entered = scope, found, entered
        self._given = [name for name in parameters(definition) if scope.variable(name)]
        self._parts = [part for statement in definition.body for part in ast.walk(statement)]
        self._flows = [flow for part in self._parts if (flow := _flow(part))]

    def read(self) -> None:
        found, deciding = self._found, self._deciding()
        inner = {one for part in self._parts for one in self._not_read_whole(part)}
        for part in self._parts:
            found.raises |= isinstance(part, ast.Raise | ast.Assert)
            match part:
                case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
                    places = {*self._slot(part), *(() if part in inner else self._contents(part))}
                    found.reads |= places
                    found.depends_on |= places if part in deciding else set()
                case ast.Name() | ast.Attribute():
                    found.changes |= dict.fromkeys(self._slot(part), text_of(part))
                    self._change(getattr(part, "value", None))
                case ast.Subscript(ctx=ast.Store() | ast.Del()):
                    self._change(part.value)
                case ast.AugAssign(value=ast.List() | ast.ListComp() | ast.Set() | ast.Dict()):
                    self._change(part.target)
                case ast.Call():
                    self._call(part, is_deciding=part in deciding)

    def _call(self, call: ast.Call, *, is_deciding: bool) -> None:
        called, found = self._scope.static(call.func), self._found
        holder, method = getattr(call.func, "value", None), getattr(call.func, "attr", "")
        owner = getattr(called, "__self__", None) if inspect.isroutine(called) else None
        is_seeded = isinstance(owner, random.Random) and owner is not random.seed.__self__  # type: ignore[attr-defined]
        if is_seeded or (method in CHANGES and not inspect.ismethod(called)):
            self._change(holder)
        elif (called is next or called is setattr) and call.args:
            self._change(call.args[0])
        elif called is UNKNOWN:
            found.methods |= {method} if any(map(self._is_given, self._origins(holder))) else set()
        elif inspect.ismethod(called) and method in CHANGES and not _is_users(called):
            self._change(holder)
        else:
            helper = conduct_of(called, self._entered)
            found.changes |= helper.changes
            found.reads |= helper.reads
            found.methods |= helper.methods
            found.raises |= helper.raises
            found.depends_on |= helper.depends_on if is_deciding or helper.raises else set()
            for name, given in _arguments(called, call) if helper.changed_parameters else ():
                self._change(given if name in helper.changed_parameters else None)

    def _change(self, changed: ast.expr | None) -> None:
        for origin in self._origins(changed):
            if self._is_given(origin):
                self._found.changed_parameters.add(text_of(origin))
            self._found.changes |= dict.fromkeys(self._contents(origin), text_of(origin))

    def _is_given(self, origin: ast.expr) -> bool:
        return isinstance(origin, ast.Name) and origin.id in self._given

    def _origins(self, node: Any, followed: frozenset[str] = frozenset()) -> Iterator[ast.expr]:
        """The parameters and the known objects of which the value may be a part."""
        while node is not None and self._scope.static(node) is UNKNOWN:
            match node:
                case ast.Name(name) if name not in followed:
                    yield node
                    for names, value, is_alias in self._flows:
                        if is_alias and name in names:
                            yield from self._origins(value, followed | {name})
                    return
                case ast.Call(ast.Attribute(holder, "get" | "setdefault" | "values" | "items")):
                    node = holder
                case ast.Attribute(holder) | ast.Subscript(holder):
                    node = holder
                case _:
                    return
        yield from [node] if node is not None else []

    def _slot(self, node: ast.Name | ast.Attribute) -> Iterator[Place]:
        scope = self._scope
        if isinstance(node, ast.Name) and not scope.variable(node.id):
            yield id(scope.cells.get(node.id, scope.globals)), node.id
        elif isinstance(node, ast.Attribute) and (owner := scope.static(node.value)) is not UNKNOWN:
            yield id(owner), node.attr

    def _contents(self, node: ast.expr) -> Iterator[Place]:
        held = self._scope.static(node)
        if inspect.isroutine(held) and not _is_users(held):
            held = getattr(held, "__self__", None)
        if held is not UNKNOWN and not isinstance(held, (*_UNCHANGING, types.MethodType)):
            yield id(held), ""

    def _not_read_whole(self, part: ast.AST) -> Iterator[ast.expr]:
        match part:
            case ast.Call(ast.Attribute(attr=method)) if method in _GIVE_NOTHING:
                yield part.func
            case ast.Attribute(holder) | ast.Subscript(holder) if isinstance(part.ctx, ast.Store):
                yield holder
            case ast.Attribute(holder) if self._scope.static(part) is not UNKNOWN:
                yield holder

    def _deciding(self) -> set[ast.AST]:
        """The code that the function's result, or its raising, may depend on."""
        ends = [p for p in self._parts if isinstance(p, ast.Return | ast.Raise | ast.Assert)]
        found = {part for end in ends for part in ast.walk(end)}
        tests = [one for one in self._parts if isinstance(one, ast.If | ast.While | ast.For)]
        while True:
            read = {p.id for p in found if isinstance(p, ast.Name) and self._scope.variable(p.id)}
            more = [value for names, value, _ in self._flows if names & read]
            more += [
                one.iter if isinstance(one, ast.For) else one.test
                for one in tests
                if not found.isdisjoint(ast.walk(one))
            ]
            if found.issuperset(more):
                return found
            found.update(*map(ast.walk, more))


def _locals(definition: Definition) -> Iterator[str]:
    """With those of the comprehensions and the functions in it."""
    for part in ast.walk(definition):
        if isinstance(part, Closure):
            yield from locals_of(part)
        elif isinstance(part, ast.comprehension):
            yield from bindings([part.target])


def _flow(part: ast.AST) -> tuple[set[str], ast.expr, bool] | None:
    """The names that the code puts a value into, that value, and whether they may then be it."""
    match part:
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            targets = part.targets if isinstance(part, ast.Assign) else [part.target]
        case (
            ast.For(target, value) | ast.comprehension(target, value) | ast.NamedExpr(target, value)
        ):
            targets = [target]
        case ast.AugAssign(target, _, value):
            return {getattr(root_of(target), "id", "")}, value, False
        case ast.Call(ast.Attribute(holder, method)) if method in CHANGES:
            return {getattr(root_of(holder), "id", "")}, part, False
        case _:
            return None
    if names := set(bindings(targets)):
        return names, value, True
    return {getattr(root_of(one), "id", "") for one in targets}, value, False


def _is_users(routine: Any) -> bool:
    code = getattr(routine, "__code__", None)
    return code is not None and is_users(code.co_filename)


def _arguments(called: Any, call: ast.Call) -> Iterator[tuple[str, ast.expr]]:
    names: Mapping[str, object] = inspect.signature(called).parameters
    yield from zip(names, call.args, strict=False)
    yield from ((keyword.arg or "", keyword.value) for keyword in call.keywords)
