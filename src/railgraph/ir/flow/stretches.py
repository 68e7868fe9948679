"""The calls that are sure to follow a call of a flow, with nothing between that could tell."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from railgraph.ir.ahead import is_harmless
from railgraph.ir.flow.blocks import Block, Call, Flow, Jump, Next, Parallel, Record
from railgraph.ir.flow.scopes import Fixed, Scope, Variable, is_any

_MOST_CALLS = 64
_PLAIN = (
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.JoinedStr, ast.BinOp),
    *(ast.FormattedValue, ast.List, ast.Tuple, ast.Dict, ast.UnaryOp, ast.USub, ast.Add, ast.Sub),
    *(ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.keyword, ast.Load),
)
FUNCTIONS = (len, str, int, float, round, abs, min, max, sum, sorted, list, tuple)
TEXT_METHODS = frozenset(
    {"lower", "upper", "title", "strip", "split", "splitlines", "join", "replace"}
)


@dataclass(frozen=True, slots=True, eq=False)
class Term:
    """An expression, with what its variables stand for."""

    expression: ast.expr
    scope: Scope
    bound: Mapping[Variable, Term | int | None]
    """The variables that have changed in the stretch: to a term, a call's output, or nothing."""
    needs: frozenset[int]
    """The calls whose outputs it is made of, by their places in the stretch."""


@dataclass(frozen=True, slots=True)
class Foreseen:
    block: Block
    call: Call
    arguments: Term
    changed: tuple[Term, ...] = ()
    """What the statements before it in the stretch add to."""


Stretch = Sequence[Foreseen]
"""Calls with no side effects. The first is the one at which the flow stands."""


def stretches_of(flow: Flow) -> dict[Block, Stretch]:
    """By the block of their first call, those in which some call need not wait for the last."""
    if not flow.may_overlap:
        return {}
    loops = (block.end.loop for block in flow.blocks if isinstance(block.end, Next))
    fanned = {block for loop in loops if isinstance(loop.plan, Parallel) for block in loop.blocks}
    harmless = {
        block
        for block in flow.blocks
        if isinstance(block.end, Call) and block not in fanned and is_harmless(block.end.site.step)
    }
    found = {block: _stretch(block, harmless) for block in harmless if block.handler is None}
    return {
        block: stretch
        for block, stretch in found.items()
        if any(place not in one.arguments.needs for place, one in enumerate(stretch[1:]))
    }


def _stretch(first: Block, harmless: set[Block]) -> Stretch:
    assert isinstance(first.end, Call)
    calls = [Foreseen(first, first.end, Term(first.end.call, first.scope, {}, frozenset()))]
    bound: dict[Variable, Term | int | None] = {first.end.result: 0}
    block, seen, changed = first.end.then, {first}, list[Term]()
    # Within a `try`, whether a call is made depends on how the one before it ends.
    while block not in seen and block.handler is None and len(calls) < _MOST_CALLS:
        seen.add(block)
        bound |= dict.fromkeys(block.fresh)
        if not all(_follows(statement, block.scope, bound, changed) for statement in block.code):
            break
        match end := block.end:
            case Jump(to=block) | Record(then=block):
                continue
            case Call() if block in harmless:
                parts = [*end.call.args, *end.call.keywords]
                if (term := _term(end.call, parts, block.scope, bound)) is not None:
                    calls.append(Foreseen(block, end, term, tuple(changed)))
                    bound[end.result], block = len(calls) - 1, end.then
                    continue
        break
    return calls


def _follows(
    statement: ast.stmt, scope: Scope, bound: dict[Variable, Term | int | None], changed: list[Term]
) -> bool:
    """Take in a statement between two calls, if it is one that can be seen through."""
    match statement:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
            ast.Name(name), _, ast.expr() as value
        ):
            variable, term = scope.variable(name), _term(value, [value], scope, bound)
            if variable is None or term is None:
                return False
            bound[variable] = term
            return True
        case ast.Assign([ast.Subscript(holder, key)], value):
            parts = [key, value]
        case ast.Expr(ast.Call(ast.Attribute(holder, "append"), [value], [])):
            parts = [value]
        case ast.Expr(ast.Call(Fixed() as func, [holder, ast.Constant("append")])):
            if func.held.__name__ != "look_up":  # of a method, before the call in its arguments
                return False
            parts = []
        case ast.Expr(value):
            return _term(value, [value], scope, bound) is not None
        case _:
            return isinstance(statement, ast.Pass)
    term = _term(holder, [holder], scope, bound)
    if term is None or _term(holder, parts, scope, bound) is None:
        return False
    changed.append(term)
    return not term.needs


def _term(
    expression: ast.expr,
    parts: Sequence[ast.AST],
    scope: Scope,
    bound: Mapping[Variable, Term | int | None],
) -> Term | None:
    used, needs = {}, set[int]()
    for part in (inner for one in parts for inner in ast.walk(one)):
        if isinstance(part, ast.Call):
            is_method = isinstance(part.func, ast.Attribute) and part.func.attr in TEXT_METHODS
            if not is_method and not is_any(scope.static(part.func), *FUNCTIONS):
                return None
        elif not isinstance(part, _PLAIN):
            return None
        elif isinstance(part, ast.Name) and (name := scope.variable(part.id)) in bound and name:
            held = used[name] = bound[name]
            needs |= held.needs if isinstance(held, Term) else set() if held is None else {held}
    return Term(expression, scope, used, frozenset(needs))
