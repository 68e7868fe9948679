"""Finds the code that has to do with nodes, and so cannot be left to Python as it is."""

from __future__ import annotations

import ast
import functools
import inspect
import types
from collections.abc import Iterator
from typing import Any

from railgraph.core.libraries import is_ours, is_users, package_of
from railgraph.core.source import Definition
from railgraph.ir.flow.scopes import UNKNOWN, Fixed, Scope, is_any
from railgraph.ir.flow.syntax import loads, parameters
from railgraph.pipeline.forward.reading import RefusedError, body_of, definition_of
from railgraph.pipeline.parts import Composite, Part


def own_function(value: object) -> types.FunctionType | None:
    """The user's function that a function or a bound method is."""
    function = value.__func__ if isinstance(value, types.MethodType) else value
    if not isinstance(function, types.FunctionType):
        return None
    file, module = function.__code__.co_filename, function.__globals__.get("__name__", "")
    # The user's own package may be installed among the libraries.
    is_own = is_users(file) or (not is_ours(file) and package_of(module) in _packages(Composite))
    return function if is_own else None


def _packages(cls: type) -> set[str]:
    return {package_of(cls.__module__)}.union(*map(_packages, cls.__subclasses__()))


class Finder:
    def __init__(self) -> None:
        self._verdicts: dict[tuple[int, int], bool] = {}
        self._kept: list[object] = []  # so that no id is used twice

    def involves(self, node: ast.AST, scope: Scope) -> bool:
        """Whether the code refers to a node, or to something that calls one."""
        free = set(loads(node))
        return any(self._refers(part, scope, free) for part in self._references(node, scope))

    def _references(self, node: ast.AST, scope: Scope) -> Iterator[ast.expr]:
        """The longest dotted names in the code whose objects are known."""
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Name) or (
            isinstance(node, ast.Attribute | ast.Call)
            and scope.static(node.value if isinstance(node, ast.Attribute) else node) is not UNKNOWN
        ):
            yield node
            return
        match node:
            case ast.Call(args=[holder, ast.Constant(str(name)), *rest]) if is_any(
                scope.static(node.func), getattr, hasattr
            ):
                children = [ast.Attribute(holder, name, ast.Load()), *rest]
            case ast.Call(args=[holder, _]) if scope.static(node.func) is isinstance:
                children = [] if scope.static(holder) is not UNKNOWN else [holder]
        for child in children:
            yield from self._references(child, scope)

    def _refers(self, reference: ast.expr, scope: Scope, free: set[ast.Name]) -> bool:
        root = next(part for part in ast.walk(reference) if isinstance(part, ast.Name))
        if root.id in scope.holders and isinstance(root.ctx, ast.Load):  # of a comprehension too
            return True
        if root not in free or isinstance(root, Fixed):
            return False
        if root is reference and root.id in scope.functions:
            definition, around = scope.functions[root.id]
            return self._remembered(definition, around, lambda: self.involves(definition, around))
        owner = scope.static(reference.value) if isinstance(reference, ast.Attribute) else None
        return self.is_nodal(scope.static(reference), owner)

    def is_nodal(self, value: Any, owner: object = None) -> bool:
        """Whether the object is a node, holds one, or calls one."""
        if isinstance(value, Part | Composite):
            return True
        if isinstance(value, type):
            return issubclass(value, Part | Composite)
        if isinstance(value, property | functools.cached_property):
            getter = value.fget if isinstance(value, property) else value.func
            return getter is not None and owner is not None and self._calls(getter, owner)
        if isinstance(value, list | tuple | set | frozenset | dict):
            held = value.values() if isinstance(value, dict) else value
            return self._remembered(value, None, lambda: any(map(self.is_nodal, held)))
        if isinstance(value, functools.partial):
            return any(map(self.is_nodal, (value.func, value.args, value.keywords)))
        if not callable(value):
            return False
        holder = getattr(value, "__self__", None) if inspect.isroutine(value) else None
        function = value.__func__ if isinstance(value, types.MethodType) else value
        if own_function(function) is None and holder is not None and self.is_nodal(holder):
            return True
        wrapped = inspect.getattr_static(function, "__wrapped__", None)
        return any(
            self._calls(one, holder) for one in (function, wrapped and inspect.unwrap(wrapped))
        )

    def _calls(self, value: object, holder: object) -> bool:
        function = own_function(value)
        if function is None:
            return False

        def look() -> bool:
            try:
                definition = definition_of(function)
            except RefusedError:  # go by the names that its code has
                places = (function.__globals__.get(name) for name in function.__code__.co_names)
                own = (inspect.getattr_static(holder, n, None) for n in function.__code__.co_names)
                return any(isinstance(one, Part | Composite) for one in (*places, *own))
            return self.body_involves(definition, Scope.around(function), holder)

        return self._remembered(function, holder, look)

    def body_involves(self, definition: Definition, around: Scope, holder: object) -> bool:
        body, names = body_of(definition)
        fixed = dict.fromkeys(parameters(definition)[:1], holder) if holder is not None else {}
        scope = around.inner({name: name for name in names}, fixed)
        return any(self.involves(statement, scope) for statement in body)

    def _remembered(self, one: object, other: object, look: Any) -> bool:
        key = (id(one), id(other))
        if key not in self._verdicts:
            self._kept.append((one, other))
            known = set(self._verdicts)
            self._verdicts[key] = False  # for whatever leads back here
            if look():
                # What was judged meanwhile may have relied on that.
                self._verdicts = {k: v for k, v in self._verdicts.items() if v or k in known}
                self._verdicts[key] = True
        return self._verdicts[key]
