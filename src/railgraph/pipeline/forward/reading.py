"""A function's syntax tree, made ready to be compiled in pieces."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import functools
import linecache
import types
import warnings
from collections.abc import Iterator
from typing import Any

from railgraph.core.diagnostics import Code, Diagnostic
from railgraph.core.source import Definition, Source
from railgraph.ir.flow.syntax import locals_of, mangled, own_nodes, parameters


class RefusedError(Exception):
    """Code that cannot be compiled so that it means what it does in Python."""

    def __init__(self, at: Source, code: Code, message: str, hint: str) -> None:
        self.diagnostic = Diagnostic.at(at, code, message, hint)


def definition_of(function: types.FunctionType) -> Definition:
    code = function.__code__
    at = Source(code.co_filename, code.co_firstlineno)
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    found = at.statement() if text else None
    if not isinstance(found, Definition) or found.name != code.co_name:
        raise RefusedError(
            at,
            "no-source",
            f"the source of `{code.co_qualname}` cannot be read, and the compiler needs it",
            "write it with `def` in a file or a notebook cell, not at the prompt or in `exec`.",
        )
    # pytest rewrites the assertions of a test module as it imports it.
    is_rewritten = any(isinstance(node, ast.Assert) for node in ast.walk(found))
    if not is_rewritten and _outline(code) not in _outlines(text, code):
        raise RefusedError(
            at,
            "no-source",
            f"the source of `{code.co_qualname}` is not what Python imported",
            "its file has changed since; import it again.",
        )
    return mangled(found, code.co_qualname)


def body_of(definition: Definition) -> tuple[list[ast.stmt], list[str]]:
    """The statements, with nothing left that only a whole function can have; and the locals."""
    whole = copy.deepcopy(definition)
    plain = _Plain(whole)
    return [plain.visit(statement) for statement in whole.body], locals_of(definition)


def is_generator(definition: Definition) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(definition.body))


class _Plain(ast.NodeTransformer):
    def __init__(self, definition: Definition) -> None:
        self._first = parameters(definition)[:1]

    def visit(self, node: Any) -> Any:
        made: ast.AST
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.Lambda():
                return node
            case ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None):
                made = ast.Pass()
            case ast.AnnAssign(value=ast.expr() as value):
                made = ast.Assign([node.target], value)
            case ast.Call(func=ast.Name(id="super"), args=[]):
                given = [ast.Name(name, ast.Load()) for name in ("__class__", *self._first)]
                made = ast.Call(node.func, [*given], [])
            case _:
                return self.generic_visit(node)
        return self.generic_visit(ast.fix_missing_locations(ast.copy_location(made, node)))


def _outline(code: types.CodeType) -> tuple[object, ...]:
    """What the code does, less what depends on the statements that were compiled with it."""
    steps: list[object] = []
    for op in dis.get_instructions(code):
        if op.opname not in ("PUSH_NULL", "EXTENDED_ARG"):
            value = _outline(op.argval) if isinstance(op.argval, types.CodeType) else op.argval
            jumps = op.opcode in dis.hasjrel
            steps.append((op.opname.replace("METHOD", "ATTR"), None if jumps else value))
    return tuple(steps)


def _outlines(text: str, like: types.CodeType) -> Iterator[tuple[object, ...]]:
    pending = [_compiled(text, like.co_flags & __future__.annotations.compiler_flag)]
    while pending:
        code = pending.pop()
        pending += (held for held in code.co_consts if isinstance(held, types.CodeType))
        if (code.co_name, code.co_firstlineno) == (like.co_name, like.co_firstlineno):
            yield _outline(code)


@functools.lru_cache(maxsize=16)
def _compiled(text: str, flags: int) -> types.CodeType:
    with warnings.catch_warnings(action="ignore"):  # they were shown at the import
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        made: types.CodeType = compile(text, "", "exec", flags, dont_inherit=True)
    return made
