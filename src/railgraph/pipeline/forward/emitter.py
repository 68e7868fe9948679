"""Keeps track of where lowered code goes: the current block, and what surrounds it."""

from __future__ import annotations

import ast
import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from railgraph.core.diagnostics import Code
from railgraph.ir.flow.blocks import Block, Caller, End, Handler, Jump, Loop, Site
from railgraph.ir.flow.scopes import Fixed, Scope, Variable
from railgraph.ir.flow.syntax import Spot, text_of
from railgraph.pipeline.forward.choices import Choices
from railgraph.pipeline.forward.finding import Finder
from railgraph.pipeline.forward.reading import RefusedError
from railgraph.pipeline.parts import Composite


@dataclass(frozen=True, slots=True)
class Exit:
    """Where a `return`, a `break` or a `continue` leads."""

    kind: str
    to: Block
    value: Variable | None = None


@dataclass(frozen=True, slots=True)
class Cleanup:
    """A `finally`, which is lowered again for each way out of its `try`."""

    context: Context
    lower: Callable[[], None]


@dataclass(frozen=True, slots=True)
class Context:
    scope: Scope
    owner: Composite
    handler: Handler | None = None
    handling: Variable | None = None
    exits: tuple[Exit | Cleanup, ...] = ()
    callers: tuple[Caller, ...] = ()
    path: tuple[str, ...] = ()
    """The names of the inner constructs that the code is in."""
    unstable: frozenset[str] = frozenset()
    """Names that may get another value in the middle of an expression."""
    depth: int = 0
    is_native: bool = False


class Emitter:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.finder = Finder()
        self.choices = Choices(self.finder)
        self.blocks: list[Block] = []
        self.meanings: dict[Variable, str] = {}
        self.outline: dict[object, tuple[int, str | Loop | Site]] = {}
        self._numbers = itertools.count(1)
        self.enter(self.label())

    @property
    def scope(self) -> Scope:
        return self.context.scope

    def label(self) -> Block:
        """A block to jump to, which gets its place and its context when it is entered."""
        return Block(self.scope)

    def enter(self, block: Block) -> None:
        context = self.context
        block.scope, block.callers = context.scope, context.callers
        block.handler, block.handling = context.handler, context.handling
        self.blocks.append(block)

    def close(self, end: End | None, then: Block | None = None) -> None:
        """End the current block. With no `then`, what comes next cannot be reached."""
        self.blocks[-1].end = end
        self.enter(then or self.label())

    def go(self, to: Block, then: Block | None = None) -> None:
        self.close(Jump(to), then)

    def arrive(self, block: Block | None = None) -> None:
        block = block or self.label()
        self.go(block, block)

    @contextlib.contextmanager
    def within(self, base: Context | None = None, /, **changes: Any) -> Iterator[None]:
        outer = self.context
        self.context = replace(base or outer, **changes)
        self.arrive()
        try:
            yield
        finally:
            self.context = outer
            self.arrive()

    def emit(self, statement: ast.stmt, at: ast.AST) -> None:
        self.blocks[-1].code.append(placed(statement, at))

    def number(self) -> int:
        return next(self._numbers)

    def temporary(self, meaning: ast.AST | str) -> Variable:
        name = f"%{self.number()}"
        self.meanings[name] = meaning if isinstance(meaning, str) else f"`{text_of(meaning)}`"
        return name

    def store(self, name: str, value: ast.expr, at: ast.AST) -> ast.Name:
        self.emit(ast.Assign([ast.Name(name, ast.Store())], value), at)
        return load(name, at)

    def involves(self, node: ast.AST | None) -> bool:
        return node is not None and self.finder.involves(node, self.scope)

    def place(self, node: ast.AST) -> tuple[object, ...]:
        """The same for each copy of a `finally`, and another for each call of a helper."""
        position = (getattr(node, name) for name in node._attributes)
        return (self.context.callers, type(node), *position)

    def show(self, node: ast.AST, line: str | Loop | Site, part: str = "") -> None:
        if not self.context.is_native:
            self.outline.setdefault((self.place(node), part), (self.context.depth, line))

    @contextlib.contextmanager
    def under(self, node: ast.AST, line: str | Loop, part: str = "") -> Iterator[None]:
        """Show a line, and what is lowered meanwhile below it."""
        self.show(node, line, part)
        self.context = replace(self.context, depth=self.context.depth + 1)
        try:
            yield
        finally:
            self.context = replace(self.context, depth=self.context.depth - 1)

    def refused(
        self, at: ast.expr | ast.stmt, message: str, hint: str, code: Code = "unsupported-code"
    ) -> RefusedError:
        return RefusedError(Spot.of(self.scope.file, at), code, message, hint)


def placed(node: Any, at: ast.AST) -> Any:
    return ast.fix_missing_locations(ast.copy_location(node, at))


def load(name: str, at: ast.AST) -> ast.Name:
    return ast.copy_location(ast.Name(name, ast.Load()), at)


def applied(function: object, *given: ast.expr) -> ast.Call:
    return ast.Call(Fixed.of(function), [*given], [])
