"""What is known about tests before a run, which shows some ways through a flow to be impossible.

A mistake here lets an unset variable go unreported, and the run then fails as Python's would.
"""

from __future__ import annotations

import ast
import itertools
import operator
from collections.abc import Callable
from typing import Any

from railgraph.ir.flow.blocks import Span
from railgraph.ir.flow.scopes import UNKNOWN, Scope, is_any

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def number_of(node: ast.expr, value_of: Callable[[ast.expr], Any]) -> int | None:
    """The value of a sum or a comparison of whole numbers that are known."""
    match node:
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            given = [number_of(one, value_of) for one in (left, right)]
            if None in given or type(op) not in _OPERATORS:
                return None
            held = _OPERATORS[type(op)](*given)
        case _:
            held = node.value if isinstance(node, ast.Constant) else value_of(node)
    return held if isinstance(held, int) else None


def span_of(target: ast.expr, over: ast.expr, scope: Scope) -> Span:
    called = scope.static(over.func) if isinstance(over, ast.Call) else UNKNOWN
    given = getattr(over, "args", [])
    if called is range:
        bounds: list[Any] = [number_of(one, scope.static) for one in given]
        if len(bounds) in (1, 2) and None not in bounds and (items := range(*bounds)):
            return Span(True, last=(target.id, items[-1]) if isinstance(target, ast.Name) else None)
    elif called is enumerate and given:
        return span_of(over, given[0], scope)
    elif is_any(called, itertools.count):
        return Span(True, is_endless=True)
    elif isinstance(over, ast.List | ast.Tuple | ast.Set):
        return Span(any(not isinstance(one, ast.Starred) for one in over.elts))
    held = over.value if isinstance(over, ast.Constant) else scope.static(over)
    return Span(isinstance(held, str | tuple | list) and bool(held))
