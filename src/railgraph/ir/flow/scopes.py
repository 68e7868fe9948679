"""What the names in a function mean: variables of the flow, or objects that exist already."""

from __future__ import annotations

import ast
import builtins
import inspect
import types
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from railgraph.core.source import Definition

Variable = str
"""Unique in its flow. `x@2` is the `x` of a helper or a comprehension, and `%3` is a temporary."""

UNKNOWN: Any = object()
_METHODS = (
    types.FunctionType,
    staticmethod,
    classmethod,
    types.MethodDescriptorType,
    types.ClassMethodDescriptorType,
    types.MemberDescriptorType,
)


@dataclass(frozen=True, slots=True, eq=False)
class Scope:
    """`cells` holds `self` and the closure of the function."""

    code: types.CodeType
    globals: dict[str, Any]
    cells: Mapping[str, types.CellType]
    variables: Mapping[str, Variable] = field(default_factory=dict)
    functions: dict[str, tuple[Definition, Scope]] = field(default_factory=dict)
    """The variables that only a `def` binds, with the scope around it."""
    holders: dict[str, list[Any]] = field(default_factory=dict)
    """The variables that may hold nodes, with samples of their values."""

    @classmethod
    def around(cls, function: types.FunctionType) -> Self:
        code = function.__code__
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        return cls(code, function.__globals__, cells)

    @property
    def file(self) -> str:
        return self.code.co_filename

    def inner(self, variables: Mapping[str, Variable], fixed: Mapping[str, Any] = {}) -> Scope:
        """A scope within this one. The `fixed` names have values that are known now."""
        cells = {**self.cells, **{name: types.CellType(value) for name, value in fixed.items()}}
        held, hidden = {**self.variables, **variables}, {*variables, *fixed}
        return replace(
            self,
            cells={name: cell for name, cell in cells.items() if name in fixed or name not in held},
            variables={name: one for name, one in held.items() if name not in fixed},
            functions={k: v for k, v in self.functions.items() if k not in hidden},
            holders={k: v for k, v in self.holders.items() if k not in hidden},
        )

    def variable(self, name: str) -> Variable | None:
        return name if name.startswith("%") else self.variables.get(name)

    def static(self, node: ast.expr) -> Any:
        """The object that a dotted name means now, or `UNKNOWN`. No property is evaluated."""
        match node:
            case Fixed():
                return node.held
            case ast.Name() if self.variable(node.id) is None:
                if node.id not in self.cells:
                    return self.globals.get(node.id, vars(builtins).get(node.id, UNKNOWN))
                try:
                    return self.cells[node.id].cell_contents
                except ValueError:
                    return UNKNOWN
            case ast.Attribute():
                return attribute_of(self.static(node.value), node.attr)
            case ast.Call(args=given, keywords=[]) if is_any(self.static(node.func), super, type):
                held = [self.static(one) for one in given]
                if len(held) in (1, 2) and all(one is not UNKNOWN for one in held):
                    return self.static(node.func)(*held)
        return UNKNOWN


class Fixed(ast.Name):
    """An object that the compiler puts into the code, and that no name of the user's can hide."""

    held: Any

    @classmethod
    def of(cls, held: object) -> Self:
        made = cls(f"${id(held)}", ast.Load())
        made.held = held
        return made


def attribute_of(owner: Any, name: str) -> Any:
    if owner is UNKNOWN or isinstance(owner, property):
        return UNKNOWN
    if isinstance(owner, super):
        proxy: Any = owner
        order = proxy.__self_class__.__mro__
        later = order[order.index(proxy.__thisclass__) + 1 :]
        found = next((vars(cls)[name] for cls in later if name in vars(cls)), UNKNOWN)
    else:
        found = inspect.getattr_static(owner, name, UNKNOWN)
    return getattr(owner, name, UNKNOWN) if isinstance(found, _METHODS) else found


def is_any(value: object, *choices: object) -> bool:
    """As `in`, but without calling the `__eq__` of a user's object."""
    return any(value is choice for choice in choices)
