"""Which variables of a flow hold a value that nothing else refers to."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from railgraph.ir.flow.blocks import Block, code_of, edges
from railgraph.ir.flow.effects import CHANGES, is_fresh, late_closures
from railgraph.ir.flow.liveness import read_by, set_by
from railgraph.ir.flow.scopes import Fixed, Scope, Variable
from railgraph.ir.flow.syntax import loads

Mine = dict[Variable, type | None]
Owned = dict[Block, Mine]
"""As each block starts: the variables whose value nothing else refers to, and what it is."""

_KINDS: dict[type, type] = {ast.List: list, ast.ListComp: list, ast.Dict: dict, ast.DictComp: dict}


def ownership(blocks: Sequence[Block]) -> Owned:
    owned: Owned = {blocks[0]: {}}
    pending = [blocks[0]]
    while pending:
        block = pending.pop()
        mine = dict(owned[block])
        throughout = dict(mine)
        for node in code_of(block):
            follow(node, block.scope, mine)
            throughout = _common(throughout, mine)
        arrivals = [(to, {k: v for k, v in mine.items() if k != one}) for to, one in edges(block)]
        arrivals += [(block.handler.block, throughout)] if block.handler else []
        for to, state in arrivals:
            met = _common(owned.get(to, state), state)
            if owned.get(to) != met:
                owned[to] = met
                pending.append(to)
    # A closure can reach a variable whenever it is given a value.
    captured = {
        variable
        for block in blocks
        for node in code_of(block)
        for closure in late_closures(node, block.scope)
        for variable in read_by(closure, block.scope)
    }
    return {b: {k: v for k, v in mine.items() if k not in captured} for b, mine in owned.items()}


def _common(one: Mine, other: Mine) -> Mine:
    return {name: one[name] if one[name] is other[name] else None for name in one.keys() & other}


def follow(node: ast.AST, scope: Scope, mine: Mine) -> None:
    """Bring `mine` up to date with a statement."""
    kept = set(_harmless_uses(node, scope))
    lost = {scope.variable(name.id) for name in loads(node) if name not in kept}
    for variable in lost | (set() if isinstance(node, ast.AugAssign) else set_by(node, scope)):
        mine.pop(variable or "", None)
    pairs: list[tuple[ast.expr, ast.expr]] = []
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            pairs = list(zip(targets, values, strict=True))
        case ast.Assign([target], value):
            pairs = [(target, value)]
    for target, value in pairs:
        if isinstance(target, ast.Name) and is_fresh(value, scope):
            mine[scope.variable(target.id) or ""] = _KINDS.get(type(value))


def _harmless_uses(node: ast.AST, scope: Scope) -> Iterator[ast.AST]:
    """The expressions whose value is looked at or changed, but not handed on."""
    if isinstance(node, ast.Name):  # a test
        yield node
    for part in ast.walk(node):
        match part:
            case ast.Call(func=ast.Attribute(value=holder, attr=method)):
                if method in CHANGES or method in ("get", "count", "index"):
                    yield holder
            case ast.Call(func=Fixed(), args=[holder, ast.Constant()]):  # looks a method up
                yield holder
            case ast.Call(args=[holder]) if scope.static(part.func) is len:
                yield holder
            case ast.Subscript(value=holder) | ast.AugAssign(target=holder):
                yield holder
            case ast.Compare():
                yield from (part.left, *part.comparators)
