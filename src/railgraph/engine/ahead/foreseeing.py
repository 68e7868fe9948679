"""Works out the arguments that a flow's later call will get, and runs none of the user's code."""

from __future__ import annotations

import ast
import inspect
import operator
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from railgraph.core.values import within
from railgraph.ir.flow.scopes import UNKNOWN, Variable, is_any
from railgraph.ir.flow.stretches import FUNCTIONS, Term

_ATOMS = (str, int, float, bool, type(None))
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("r"): repr, ord("s"): str, ord("a"): ascii}


class Foresight:
    """Raises an `Exception` for what it cannot tell, and for what will fail when its turn comes."""

    def __init__(self, variables: Mapping[Variable, Any], outputs: Mapping[int, Any]) -> None:
        self._variables, self._outputs = variables, outputs
        self._known: dict[Term, tuple[Any, dict[int, Any]]] = {}
        self._read: dict[int, Any] = {}
        self._made: dict[int, Any] = {}

    def arguments(
        self, call: Term, changed: Sequence[Term]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """`changed` gives the lists and dicts that will have been added to by then."""
        assert isinstance(call.expression, ast.Call)
        holders = [self._of(one.expression, one) for one in changed]
        self._read = {}
        named = {_known(k.arg or UNKNOWN): k.value for k in call.expression.keywords}
        given = tuple(self._of(one, call) for one in call.expression.args)
        found = given, {name: self._of(one, call) for name, one in named.items()}
        read = self._read.keys() | map(id, within(found)) if holders else set()
        if any(type(one) not in (list, dict) or id(one) in read for one in holders):
            raise LookupError
        return found

    def has_made(self, value: object) -> bool:
        """Whether it holds a list or a dict of which the flow will make another."""
        return bool(self._made) and any(id(one) in self._made for one in within([value]))

    def _of(self, node: ast.expr | None, term: Term) -> Any:
        value = self._value(node, term)
        if type(value) in (list, dict):
            self._read[id(value)] = value
            is_part = isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice)
            if not is_part and not isinstance(node, ast.Name | ast.Attribute):
                self._made[id(value)] = value
        return value

    def _plain(self, value: Any) -> Any:
        """Something on which Python's own operations call no method of the user's."""
        if type(value) in (list, tuple, dict):
            self._read[id(value)] = value
            for one in value.items() if type(value) is dict else value:
                self._plain(one)
        elif type(value) not in _ATOMS:
            raise LookupError
        return value

    def _value(self, node: ast.expr | None, term: Term) -> Any:
        _plain = self._plain

        def of(inner: ast.expr | None) -> Any:
            return self._of(inner, term)

        match node:
            case None:
                return None
            case ast.Constant():
                return node.value
            case ast.Name():
                return self._named(node, term)
            case ast.Attribute():
                return _field(of(node.value), node.attr)
            case ast.Subscript() if type(holder := of(node.value)) in (str, list, tuple, dict):
                index = of(node.slice)
                return holder[index if isinstance(node.slice, ast.Slice) else _plain(index)]
            case ast.Slice():
                return slice(*_plain([of(node.lower), of(node.upper), of(node.step)]))
            case ast.JoinedStr():
                return "".join(map(of, node.values))
            case ast.FormattedValue():
                value = _plain(of(node.value))
                value = _CONVERSIONS[node.conversion](value) if node.conversion > 0 else value
                return format(value, of(node.format_spec) or "")
            case ast.List() | ast.Tuple():
                return (list if isinstance(node, ast.List) else tuple)(map(of, node.elts))
            case ast.Dict() if None not in node.keys:
                return {_plain(of(k)): of(v) for k, v in zip(node.keys, node.values, strict=True)}
            case ast.UnaryOp():
                return -_plain(of(node.operand))
            case ast.BinOp():
                return _OPERATORS[type(node.op)](_plain(of(node.left)), _plain(of(node.right)))
            case ast.Call(func=func, keywords=[]):
                given = _plain([*map(of, node.args)])
                if is_any(called := term.scope.static(func), *FUNCTIONS):
                    return called(*given)
                if isinstance(func, ast.Attribute) and type(text := of(func.value)) is str:
                    return getattr(text, func.attr)(*given)
        raise LookupError

    def _named(self, node: ast.Name, term: Term) -> Any:
        if (name := term.scope.variable(node.id)) is None:
            return _known(term.scope.static(node))
        if name not in term.bound:
            return self._variables[name]
        if (held := term.bound[name]) is None:
            raise LookupError
        if isinstance(held, int):
            return self._outputs[held]
        if held not in self._known:
            outer, self._read = self._read, {}
            self._known[held] = self._of(held.expression, held), self._read
            self._read = outer
        value, read = self._known[held]
        self._read |= read
        return value


def _field(holder: object, name: str) -> Any:
    found = _known(inspect.getattr_static(holder, name, UNKNOWN))
    if isinstance(found, types.MemberDescriptorType):
        return getattr(holder, name)
    return _known(UNKNOWN if hasattr(type(found), "__get__") else found)


def _known(value: Any) -> Any:
    if value is UNKNOWN:
        raise LookupError
    return value
