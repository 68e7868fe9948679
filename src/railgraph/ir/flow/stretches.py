"""The calls that are sure to follow a call of a flow, with nothing between that could tell."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from railgraph.ir.ahead import is_harmless
from railgraph.ir.flow.blocks import Block, Call, Flow, Jump, Next, Parallel, Record
from railgraph.ir.flow.scopes import Scope, Variable, is_any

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
    """An expression, or with `call` the arguments of that call."""

    expression: ast.expr
    scope: Scope
    bound: Mapping[Variable, Term | int | None]
    """The variables that have changed in the stretch: to a term, a call's output, or nothing."""
    needs: frozenset[int]
    """The calls whose outputs it is made of, by their places in the stretch."""
    call: Call | None = None


Stretch = Sequence[Term]
"""Calls with no side effects. The first is the one at which the flow stands."""


def stretches_of(flow: Flow) -> dict[Block, Stretch]:
    """By the block of their first call, those in which some call need not wait for the last."""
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
        if any(place not in one.needs for place, one in enumerate(stretch[1:]))
    }


def _stretch(first: Block, harmless: set[Block]) -> Stretch:
    assert isinstance(first.end, Call)
    calls = [Term(first.end.call, first.scope, {}, frozenset(), first.end)]
    bound: dict[Variable, Term | int | None] = {first.end.result: 0}
    block, seen = first.end.then, {first}
    # Within a `try`, whether a call is made depends on how the one before it ends.
    while block not in seen and block.handler is None and len(calls) < _MOST_CALLS:
        seen.add(block)
        bound |= dict.fromkeys(block.fresh)
        if not all(_follows(statement, block.scope, bound) for statement in block.code):
            break
        match end := block.end:
            case Jump(to=block) | Record(then=block):
                continue
            case Call() if block in harmless:
                parts = [*end.call.args, *end.call.keywords]
                if (term := _term(end.call, parts, block.scope, bound, end)) is not None:
                    bound[end.result], block = len(calls), end.then
                    calls.append(term)
                    continue
        break
    return calls


def _follows(statement: ast.stmt, scope: Scope, bound: dict[Variable, Term | int | None]) -> bool:
    match statement:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
            ast.Name(name), _, ast.expr() as value
        ):
            variable, term = scope.variable(name), _term(value, [value], scope, bound)
            if variable is None or term is None:
                return False
            bound[variable] = term
            return True
        case ast.Expr(value):
            return _term(value, [value], scope, bound) is not None
    return isinstance(statement, ast.Pass)


def _term(
    expression: ast.expr,
    parts: Sequence[ast.AST],
    scope: Scope,
    bound: Mapping[Variable, Term | int | None],
    call: Call | None = None,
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
    return Term(expression, scope, used, frozenset(needs), call)
