"""Compiles each block of a flow to a function that has the user's own file and lines.

Every variable is a cell, which the function closes over. So the blocks of a run share their
variables, and a lambda sees a later assignment as it does in Python.
"""

from __future__ import annotations
import __future__

import ast
import copy
import types
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from railgraph.core.source import parse
from railgraph.ir.flow.blocks import Block, Branch, Call, Native, Next
from railgraph.ir.flow.scopes import Fixed, Scope, Variable
from railgraph.ir.flow.syntax import Closure, bindings, own_nodes

Cells = defaultdict[Variable, types.CellType]

NO_ITEM = object()
ERROR = "%error"


@dataclass(frozen=True, slots=True)
class Piece:
    code: types.CodeType
    scope: Scope
    free: tuple[Variable | types.CellType, ...]
    is_async: bool

    def bound(self, cells: Cells) -> Callable[[], Any]:
        closure = tuple(cells[one] if isinstance(one, str) else one for one in self.free)
        return types.FunctionType(self.code, self.scope.globals, closure=closure)


def piece_of(block: Block) -> Piece | None:
    """Its function gives what the block's end needs: a verdict, an item or the arguments."""
    ending: list[ast.stmt] = []
    match end := block.end:
        case Branch(pattern=None):
            choice = ast.IfExp(end.test, ast.Constant(True), ast.Constant(False))
            ending = [_returning(choice, end.test)]
        case Branch(pattern=ast.pattern() as pattern):
            case = ast.match_case(pattern, None, [_returning(ast.Constant(True), pattern)])
            ending = [ast.copy_location(ast.Match(end.test, [case]), pattern)]
        case Next(loop=loop):
            given = [ast.Name(loop.iterator, ast.Load()), Fixed.of(NO_ITEM)]
            ending = [_returning(ast.Call(Fixed.of(next), [*given], []), loop.over)]
        case Call():
            ending = [_returning(end.call, end.call)]
        case Native():
            ending = [_Leaving().visit(copy.deepcopy(end.statement))]
    return _compiled([*block.code, *ending], block.scope) if block.code or ending else None


def raiser_of(call: ast.Call, scope: Scope) -> Piece:
    """Raises an exception where a node or a helper is called, which adds that to its traceback."""
    statement = ast.Raise(ast.Name(ERROR, ast.Load()))
    return _compiled([ast.copy_location(statement, call)], scope)


def _returning(value: ast.expr, at: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.Return(value), at)


def _compiled(body: list[ast.stmt], scope: Scope) -> Piece:
    parts = [part for statement in body for part in ast.walk(statement)]
    # A debugger shows only the variables that the function names, so it names them all.
    free: dict[str, Variable | types.CellType] = {**scope.cells, **scope.variables}
    for part in parts:
        if isinstance(part, Fixed):
            free[part.id] = types.CellType(part.held)
        elif isinstance(part, ast.Name) and part.id.startswith("%"):
            free[part.id] = part.id
    outer = [name for name in dict.fromkeys(bindings(body)) if name not in free]
    head = [kind([*names]) for kind, names in ((ast.Nonlocal, free), (ast.Global, outer)) if names]
    is_async = any(map(_awaits, own_nodes(body)))
    names = ", ".join(f"_{place}" for place in range(len(free)))
    tree = parse(f"def _({names}):\n {'async ' * is_async}def _(): ...")
    for part in ast.walk(tree):
        ast.copy_location(part, body[0])
    for parameter, name in zip(tree.body[0].args.args, free, strict=True):
        parameter.arg = name
    tree.body[0].body[0].name = "%block"
    tree.body[0].body[0].body = [*head, *body]
    flags = scope.code.co_flags & __future__.annotations.compiler_flag
    code = compile(ast.fix_missing_locations(tree), scope.file, "exec", flags, dont_inherit=True)
    code = _renamed(_inner(_inner(code)), scope.code.co_qualname).replace(
        co_name=scope.code.co_name
    )
    return Piece(code, scope, tuple(free[name] for name in code.co_freevars), is_async)


def _awaits(node: ast.AST) -> bool:
    is_comprehension = isinstance(node, ast.comprehension) and bool(node.is_async)
    return is_comprehension or isinstance(node, ast.Await | ast.AsyncFor | ast.AsyncWith)


def _inner(code: types.CodeType) -> types.CodeType:
    return next(held for held in code.co_consts if isinstance(held, types.CodeType))


def _renamed(code: types.CodeType, name: str) -> types.CodeType:
    held = (_renamed(c, name) if isinstance(c, types.CodeType) else c for c in code.co_consts)
    qualname = name + code.co_qualname.partition("%block")[2]
    return code.replace(co_qualname=qualname, co_consts=tuple(held))


class _Leaving(ast.NodeTransformer):
    """Makes each way out of a statement a `return` of its kind and its value."""

    def __init__(self) -> None:
        self._is_in_loop = False

    def visit(self, node: Any) -> Any:
        if isinstance(node, Closure | ast.ClassDef | ast.expr):
            return node
        if isinstance(node, ast.For | ast.AsyncFor | ast.While):
            outer, self._is_in_loop = self._is_in_loop, True
            node.body = [self.visit(statement) for statement in node.body]
            self._is_in_loop = outer
            node.orelse = [self.visit(statement) for statement in node.orelse]
            return node
        jumps = isinstance(node, ast.Break | ast.Continue) and not self._is_in_loop
        if not jumps and not isinstance(node, ast.Return):
            return self.generic_visit(node)
        kind = ast.Constant(type(node).__name__.lower())
        value = getattr(node, "value", None) or ast.Constant(None)
        return _returning(ast.Tuple([kind, value], ast.Load()), node)
