"""Follows nodes that are used as values, so that a call through a variable is a choice of nodes.

What an expression may be is a list of samples: nodes, containers of them, and `UNKNOWN`.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence, Set
from typing import Any

from railgraph.ir.flow.scopes import UNKNOWN, Scope, is_any
from railgraph.ir.flow.syntax import bindings, own_nodes
from railgraph.pipeline.forward.finding import Finder

Samples = list[Any]
_Binding = ast.Assign | ast.For | ast.NamedExpr


class Choices:
    def __init__(self, finder: Finder) -> None:
        self.followed: set[ast.AST] = set()
        """The mentions of nodes whose value goes nowhere that is not followed."""
        self._finder = finder
        self._tested: set[ast.AST] = set()

    def settle(self, statements: Sequence[ast.stmt], scope: Scope, own: Set[str]) -> None:
        """Note in the scope what each of a function's variables may hold."""
        parts = [
            part
            for part in own_nodes(statements)
            if not isinstance(part, _Binding) or own >= set(bindings(_targets(part)))
        ]
        self._tested.update(test for part in parts for test in _only_tested(part))
        before = None
        while (now := {k: {*map(id, self._within(v))} for k, v in scope.holders.items()}) != before:
            before, found = now, dict[str, Samples]()
            for part in parts:
                for name, sample in self._bound(part, scope, set()):
                    found.setdefault(name, []).append(sample)
            scope.holders.update({k: v for k, v in found.items() if self._finder.is_nodal(v)})
        for part in parts:
            list(self._bound(part, scope, self.followed))
            for test in _only_tested(part):
                self._samples(test, scope, self.followed)
            if isinstance(part, ast.Attribute) and part.attr == "name":
                self.followed.add(part)

    def callable_as(self, func: ast.expr, scope: Scope) -> tuple[Samples, bool]:
        """The nodes and helpers that a call may be of, and whether it may be of something else."""
        samples = self._samples(func, scope, self.followed)
        nodal = [one for one in samples if callable(one) and self._finder.is_nodal(one)]
        distinct = [one for place, one in enumerate(nodal) if one not in nodal[:place]]
        return distinct, len(nodal) < sum(one is not None for one in samples)

    def _within(self, samples: Samples, depth: int = 4) -> Iterator[object]:
        for one in samples:
            if isinstance(one, list | tuple | dict):
                yield from self._within(_indexed([one]), depth - 1) if depth else ()
            elif self._finder.is_nodal(one):
                yield getattr(one, "__func__", one)

    def _bound(self, part: ast.AST, scope: Scope, seen: set[ast.AST]) -> Iterator[tuple[str, Any]]:
        match part:
            case ast.Assign([target], value) if _is_names(target):
                yield from _unpacked(target, self._samples(value, scope, seen))
            case ast.NamedExpr(target, value) if part in self._tested:
                yield from _unpacked(target, self._samples(value, scope, seen))
            case ast.For(target, over) | ast.comprehension(target, over) if _is_names(target):
                yield from _unpacked(target, _iterated(self._samples(over, scope, seen)))

    def _samples(self, node: ast.expr, scope: Scope, seen: set[ast.AST]) -> Samples:
        def of(*nodes: ast.expr) -> Samples:
            return [sample for one in nodes for sample in self._samples(one, scope, seen)]

        match node:
            case ast.Constant(None):
                return [None]
            case ast.Name() if node.id in scope.holders:
                seen.add(node)
                return [*scope.holders[node.id]]
            case ast.Name() | ast.Attribute() if self._finder.is_nodal(held := scope.static(node)):
                if isinstance(held, list | tuple | dict) or callable(held):
                    seen.add(node)
                    return [held]
            case ast.IfExp():
                return of(node.body, node.orelse)
            case ast.BoolOp():
                return of(*node.values)
            case ast.Tuple(elts) if not any(isinstance(one, ast.Starred) for one in elts):
                return [tuple(_Either(of(one)) for one in elts)]
            case ast.List(elts):
                return [of(*elts)]
            case ast.Dict() if all(node.keys):
                return [{object(): one for one in of(*node.values)}]
            case ast.Subscript(slice=ast.Slice()):
                return [_indexed(of(node.value))]
            case ast.Subscript(slice=ast.Constant(key)):
                found = of(node.value)
                return _indexed([[x[key]] if type(x) is dict and key in x else x for x in found])
            case ast.Subscript():
                return _indexed(of(node.value))
            case ast.Call(ast.Attribute(holder, "get" | "keys" | "values" | "items" as how), rest):
                seen.add(node.func)
                values = _indexed(of(holder))
                pairs = [(UNKNOWN, one) for one in values]
                if how == "get":
                    return [*values, None, *of(*rest[1:])]
                return [{"values": values, "items": pairs}.get(how, UNKNOWN)]
            case ast.Call(args=[first, *_]) if is_any(scope.static(node.func), enumerate):
                return [[(UNKNOWN, one) for one in _iterated(of(first))]]
            case ast.Call(args=[first]) if is_any(scope.static(node.func), list, tuple, reversed):
                return [_iterated(of(first))]
            case ast.Call() if scope.static(node.func) is zip:
                return [[tuple(_Either(_iterated(of(one))) for one in node.args)]]
        return [UNKNOWN]


class _Either(list[Any]):
    """The samples of one place in a tuple."""


def _spread(samples: Any) -> Samples:
    return [one for held in samples for one in (held if isinstance(held, _Either) else [held])]


def _iterated(samples: Samples) -> Samples:
    return _spread(
        x for one in samples for x in (one if isinstance(one, list | tuple) else [UNKNOWN])
    )


def _indexed(samples: Samples) -> Samples:
    return _iterated([[*one.values()] if isinstance(one, dict) else one for one in samples])


def _unpacked(target: ast.expr, samples: Samples) -> Iterator[tuple[str, Any]]:
    for sample in samples:
        if isinstance(target, ast.Name):
            yield target.id, sample
        elif isinstance(target, ast.Tuple | ast.List):
            fits = isinstance(sample, tuple) and len(sample) == len(target.elts)
            for place, one in enumerate(target.elts):
                yield from _unpacked(one, _spread([sample[place]]) if fits else _iterated([sample]))


def _targets(statement: _Binding) -> list[ast.expr]:
    return statement.targets if isinstance(statement, ast.Assign) else [statement.target]


def _is_names(target: ast.expr) -> bool:
    if isinstance(target, ast.Tuple | ast.List):
        return all(map(_is_names, target.elts))
    return isinstance(target, ast.Name)


def _only_tested(part: ast.AST) -> list[ast.expr]:
    match part:
        case ast.Compare():
            return [part.left, *part.comparators]
        case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.UnaryOp(ast.Not(), test):
            return [test]
        case ast.Call(ast.Name("len"), [sized]):
            return [sized]
    return []
