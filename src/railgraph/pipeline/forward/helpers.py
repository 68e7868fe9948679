"""A function that calls nodes, and so is written into the flow wherever it is called."""

from __future__ import annotations

import ast
import inspect
import types
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from railgraph.core import hints
from railgraph.core.source import Definition
from railgraph.ir.flow.scopes import Fixed, Scope
from railgraph.pipeline.forward.emitter import placed
from railgraph.pipeline.forward.reading import definition_of


@dataclass(frozen=True, slots=True)
class Helper:
    """`bound` is its first argument, if it is a method."""

    definition: Definition
    around: Scope
    signature: inspect.Signature
    called: Any = None
    bound: tuple[object, ...] = ()

    @classmethod
    def of(cls, called: Any) -> Helper:
        function: Any = called.__func__ if isinstance(called, types.MethodType) else called
        signature = hints.signature(function, follow_wrapped=False)
        wrapped = [
            one if one.default is one.empty else one.replace(default=_constant(one.default))
            for one in signature.parameters.values()
        ]
        bound = () if function is called else (called.__self__,)
        return cls(
            definition_of(function),
            Scope.around(function),
            inspect.Signature(wrapped),
            called,
            bound,
        )

    @classmethod
    def local(cls, name: ast.Name, scope: Scope) -> Helper:
        """A `def` or a lambda within the flow. Its variable holds the tuple of its defaults."""
        definition, around = scope.functions[name.id]
        given, kind = definition.args, inspect.Parameter
        first = [*given.posonlyargs, *given.args]
        optional = first[len(first) - len(given.defaults) :]
        optional += [a for a, one in zip(given.kwonlyargs, given.kw_defaults, strict=True) if one]
        defaults = {
            one: placed(ast.Subscript(name, ast.Constant(place), ast.Load()), name)
            for place, one in enumerate(optional)
        }
        groups: dict[Any, Sequence[ast.arg | None]] = {
            kind.POSITIONAL_ONLY: given.posonlyargs,
            kind.POSITIONAL_OR_KEYWORD: given.args,
            kind.VAR_POSITIONAL: [given.vararg],
            kind.KEYWORD_ONLY: given.kwonlyargs,
            kind.VAR_KEYWORD: [given.kwarg],
        }
        listed = [
            kind(one.arg, how, default=defaults.get(one, kind.empty))
            for how, group in groups.items()
            for one in group
            if one
        ]
        return cls(definition, around, inspect.Signature(listed))

    @property
    def identity(self) -> object:
        place = (self.around.file, self.definition.lineno, self.definition.col_offset)
        return (*place, *map(id, self.bound))


def _constant(value: object) -> ast.expr:
    return ast.Constant(value) if type(value) in (str, int, bool, type(None)) else Fixed.of(value)  # type: ignore[arg-type]
