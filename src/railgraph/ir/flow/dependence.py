"""How values move between the variables of one function, taking its statements in any order."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from railgraph.core.source import Definition
from railgraph.ir.flow.effects import CHANGES
from railgraph.ir.flow.syntax import Closure, bindings, locals_of, root_of


@dataclass(frozen=True, slots=True)
class Move:
    """A value goes into these names. With `is_alias` they may then be it, and not just hold it."""

    names: set[str]
    value: ast.expr
    is_alias: bool


def moves_in(parts: Sequence[ast.AST]) -> Iterator[Move]:
    for part in parts:
        match part:
            case ast.Assign(targets, value):
                pass
            case (
                ast.For(target, value)
                | ast.comprehension(target, value)
                | ast.NamedExpr(target, value)
                | ast.AnnAssign(target, _, ast.expr() as value)
            ):
                targets = [target]
            case ast.AugAssign(target, _, value):
                yield Move(_roots([target]), value, False)
                continue
            case ast.Call(ast.Attribute(holder, method)) if method in CHANGES:
                yield Move(_roots([holder]), part, False)
                continue
            case _:
                continue
        names = set(bindings(targets))
        yield Move(names or _roots(targets), value, bool(names))


def deciding(parts: Sequence[ast.AST], moves: Sequence[Move], own: set[str]) -> set[ast.AST]:
    """The code on which the function's result, or whether it raises, may depend."""
    found: set[ast.AST] = set()
    more: list[ast.AST] = [p for p in parts if isinstance(p, ast.Return | ast.Raise | ast.Assert)]
    while not found.issuperset(more):
        # Contexts and operators are shared by the whole tree.
        found.update(one for node in more for one in _walk(node) if hasattr(one, "lineno"))
        read = {part.id for part in found if isinstance(part, ast.Name)} & own
        more = [move.value for move in moves if move.names & read]
        for part in parts:
            if (controls := _controls(part)) and not found.isdisjoint(ast.walk(part)):
                more += controls
    return found


def all_locals(definition: Definition) -> set[str]:
    """With those of the comprehensions and the functions in it."""
    found: set[str] = set()
    for part in ast.walk(definition):
        if isinstance(part, Closure):
            found.update(locals_of(part))
        elif isinstance(part, ast.comprehension):
            found.update(bindings([part.target]))
    return found


def _controls(part: ast.AST) -> list[ast.AST]:
    """The code that says which parts of a statement run."""
    match part:
        case ast.If(test):
            return [test]
        case ast.While() if any(map(_waits, ast.walk(part))):
            pass
        case ast.While(test) | ast.For(_, test):
            return [
                test,
                *(one for one in ast.walk(part) if isinstance(one, ast.Break | ast.Continue)),
            ]
        case ast.Match(subject, cases):
            return [subject, *(case.guard for case in cases if case.guard)]
        case ast.Try(body, [_, *_]):
            return [*body]
    return []


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, ast.Lambda) and _waits(node)):
            yield from _walk(child)


def _waits(part: ast.AST) -> bool:
    """What a function waits for decides when it goes on, and it is meant to have company."""
    func = part.func if isinstance(part, ast.Call) else None
    return getattr(func, "attr", getattr(func, "id", "")) in ("sleep", "wait_for")


def _roots(targets: Sequence[ast.expr]) -> set[str]:
    return {getattr(root_of(one), "id", "") for one in targets}
