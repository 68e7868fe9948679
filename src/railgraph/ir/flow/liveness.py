"""Which variables hold a value that may still be read."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence

from railgraph.ir.flow.blocks import Block, Branch, code_of, edges
from railgraph.ir.flow.scopes import Scope, Variable
from railgraph.ir.flow.syntax import bindings, loads

Live = dict[Block, set[Variable]]


def read_by(node: ast.AST, scope: Scope) -> set[Variable]:
    return _variables((name.id for name in loads(node)), scope)


def set_by(node: ast.AST, scope: Scope) -> set[Variable]:
    return _variables(bindings([node]), scope)


def liveness(blocks: Sequence[Block]) -> Live:
    """What is live as each block starts. Other blocks than these count as reading nothing."""
    effects = {block: _effect(block) for block in blocks}
    live: Live = {block: set() for block in blocks}
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            read, written = effects[block]
            found = (read | (_onward(block, live) - written) | _on_error(block, live)).difference(
                block.fresh
            )
            changed |= found != live[block]
            live[block] = found
    return live


def live_at_end(block: Block, live: Live) -> set[Variable]:
    return _onward(block, live) | _on_error(block, live)


def _onward(block: Block, live: Live) -> set[Variable]:
    found: set[Variable] = set()
    end = block.end
    for to, written in edges(block):
        captures = end.pattern if isinstance(end, Branch) and to is end.yes else None
        captured = set_by(captures, block.scope) if captures else set()
        found |= live.get(to, set()) - {written} - captured
    return found


def _on_error(block: Block, live: Live) -> set[Variable]:
    handler = block.handler
    found = live.get(handler.block, set()) - {handler.caught} if handler else set()
    return found | {block.handling} if block.handling else found


def _effect(block: Block) -> tuple[set[Variable], set[Variable]]:
    """What the block reads before it sets it, and what it surely sets."""
    read: set[Variable] = set()
    written: set[Variable] = set()
    for node in code_of(block):
        read |= read_by(node, block.scope) - written
        unsure = [one.target for one in ast.walk(node) if isinstance(one, ast.NamedExpr)]
        if isinstance(node, ast.NamedExpr):
            written |= set_by(node.target, block.scope)
        elif isinstance(node, ast.stmt):
            written |= set_by(node, block.scope) - _variables(bindings(unsure), block.scope)
    return read, written


def _variables(names: Iterable[str], scope: Scope) -> set[Variable]:
    return {variable for name in names if (variable := scope.variable(name))}
