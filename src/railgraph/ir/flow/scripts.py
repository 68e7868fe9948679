"""What the function of a scripted node is seen, in its own source, to change and to depend on."""

from __future__ import annotations

import ast
import inspect
from dataclasses import dataclass, field
from typing import Any

from railgraph.core.source import Definition, Source
from railgraph.ir.flow.effects import CHANGES
from railgraph.ir.flow.syntax import (
    as_definition,
    bindings,
    declared,
    locals_of,
    parameters,
    root_of,
)


@dataclass(slots=True)
class Conduct:
    """Whatever is not local goes by the last part of its name: `count` for `self.count`."""

    changed_parameters: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    depends_on: set[str] = field(default_factory=set)
    """What may decide the value that it returns, or whether it raises."""


def conduct_of(function: Any) -> Conduct:
    found = Conduct()
    code = getattr(inspect.unwrap(getattr(function, "__func__", function)), "__code__", None)
    if code is None:
        return found
    at, bound = Source(code.co_filename, code.co_firstlineno), inspect.ismethod(function)
    written = at.lambdas() if code.co_name == "<lambda>" else [at.statement()]
    for one in written:
        if isinstance(one, ast.Lambda):
            _read(as_definition(one, ""), bound, found)
        elif isinstance(one, Definition) and one.name == code.co_name:
            _read(one, bound, found)
    return found


def _read(definition: Definition, bound: int, found: Conduct) -> None:
    own = set(locals_of(definition)[bound:])
    parts = [part for statement in definition.body for part in ast.walk(statement)]
    changed = [held for part in parts if (held := _changed(part))]
    roots = {getattr(root_of(one), "id", "") for one in changed}
    found.changed_parameters |= roots.intersection(parameters(definition)[bound:])
    found.changes |= {_last_name(one) for one in changed if _is_outer(one, own)}
    found.changes |= declared(definition.body, ast.Global) | declared(definition.body, ast.Nonlocal)
    deciding: set[ast.AST] = {
        p for p in parts if isinstance(p, ast.Return | ast.Raise | ast.Assert)
    }
    while True:
        inside = {part for node in deciding for part in ast.walk(node)}
        if not (more := {one for part in parts if (one := _feeds(part, inside, own))} - deciding):
            break
        deciding |= more
    found.depends_on |= {_last_name(part) for part in inside if _is_outer(part, own)}


def _changed(part: ast.AST) -> ast.expr | None:
    match part:
        case ast.Call(func=ast.Attribute(value=holder, attr=method)) if method in CHANGES:
            return holder
        case ast.Call(func=ast.Name(id="next" | "setattr"), args=[holder, *_]):
            return holder
        case ast.Attribute(ctx=ast.Store() | ast.Del()):
            return part
        case ast.Subscript(ctx=ast.Store() | ast.Del()):
            return part.value
    return None


def _feeds(part: ast.AST, inside: set[ast.AST], own: set[str]) -> ast.AST | None:
    """The statement's expression, if it gives that code a value or says whether it runs."""
    match part:
        case ast.If(test=test) | ast.While(test=test) if inside.intersection(ast.walk(part)):
            return test
        case ast.Assign(value=value) | ast.AugAssign(value=value) | ast.AnnAssign(value=value):
            read = {one.id for one in inside if isinstance(one, ast.Name)}
            return value if read & own & set(bindings([part])) else None
    return None


def _is_outer(part: ast.AST, own: set[str]) -> bool:
    root = root_of(part) if isinstance(part, ast.expr) else None
    return isinstance(root, ast.Name) and root.id not in own


def _last_name(part: Any) -> str:
    while isinstance(part, ast.Subscript):
        part = part.value
    return str(getattr(part, "attr", None) or part.id)
