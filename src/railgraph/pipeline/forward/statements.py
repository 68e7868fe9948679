"""Cuts statements into blocks."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Sequence
from typing import Any

from railgraph.core.diagnostics import Diagnostic
from railgraph.core.source import Definition
from railgraph.ir.flow.blocks import Block, Branch, Handler, Loop, Maybe, Native, Next
from railgraph.ir.flow.effects import opaque
from railgraph.ir.flow.facts import span_of
from railgraph.ir.flow.scopes import UNKNOWN, Fixed
from railgraph.ir.flow.syntax import own_nodes, text_of
from railgraph.pipeline.forward import intrinsics
from railgraph.pipeline.forward.consumers import Consumers
from railgraph.pipeline.forward.emitter import Cleanup, Context, Exit, applied, load, placed
from railgraph.pipeline.forward.reading import RefusedError

Lower = Callable[[], None]

_WHOLE = {
    ast.With: ("`with`", "use `try` and `finally`, or move the `with` into the node."),
    ast.AsyncWith: ("`async with`", "use `try` and `finally`, or move it into the node."),
    ast.AsyncFor: ("`async for`", "collect the items in a list first."),
    ast.TryStar: ("`except*`", "use `except ExceptionGroup`."),
    ast.ClassDef: ("a class", "define it outside the method."),
}
_COMPOUND = (
    *(ast.If, ast.For, ast.While, ast.Try, ast.Match, ast.Assert),
    *(ast.With, ast.AsyncWith, ast.AsyncFor, ast.TryStar),
)


class Statements(Consumers):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.problems: list[Diagnostic] = []
        self.parallel_only = []
        self.is_refused = False

    def body(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            count = len(self.blocks)
            try:
                may_be_whole = isinstance(statement, _COMPOUND) and not self.context.is_native
                if may_be_whole and not self.involves(statement):
                    self._native(statement)
                else:
                    self._statement(statement)
            except RefusedError as refusal:
                self.problems.append(refusal.diagnostic)
                self.is_refused = True
                del self.blocks[count:]
                self.blocks[-1].end = None

    def _native(self, statement: ast.stmt) -> None:
        if any(isinstance(node, ast.Return) for node in own_nodes([statement])):
            self.show(statement, f"{text_of(statement)} ...")
        exits = {kind: self.label() for kind in ("next", "return", "break", "continue")}
        returned, here, start = self.temporary("the result"), self.blocks[-1], len(self.blocks)
        ways = tuple(Exit(kind, block, returned) for kind, block in exits.items())
        with self.within(is_native=True, exits=ways):
            self._statement(statement)
        here.end = Native(statement, exits, returned, self.blocks[start:])
        self.go(exits["next"])
        for kind in ("return", "break", "continue"):
            if any(getattr(block.end, "to", None) is exits[kind] for block in here.end.blocks):
                self.close(None, exits[kind])
                self.leave(kind, load(returned, statement) if kind == "return" else None)
        self.close(None, exits["next"])

    def _statement(self, node: ast.stmt) -> None:
        if type(node) in _WHOLE and self.involves(node):
            what, hint = _WHOLE[type(node)]
            raise self.refused(node, f"a run cannot stop for a node call inside {what}", hint)
        match node:
            case ast.If():
                self._if(node)
            case ast.For() | ast.AsyncFor():
                over = self.value(node.iter)
                over = applied(opaque, over) if isinstance(node, ast.AsyncFor) else over
                self.loop(node, over, lambda: self.body(node.body))
            case ast.While():
                self._while(node)
            case ast.Try() | ast.TryStar():
                self._try(node)
            case ast.With() | ast.AsyncWith():
                self._with(node)
            case ast.Match():
                self._match(node)
            case ast.Assert() if __debug__:
                holds = self.label()
                self.condition(placed(ast.UnaryOp(ast.Not(), node.test), node), self.label(), holds)
                message = [self.value(node.msg)] if node.msg else []
                self.emit(ast.Raise(applied(AssertionError, *message)), node)
                self.close(None, holds)
            case ast.Return():
                value = self.value(node.value) if node.value else ast.Constant(None)
                self.show(node, text_of(node) if not self.involves(node) else "return")
                self.leave("return", self.store(self.temporary("the result"), value, node))
            case ast.Break() | ast.Continue():
                self.show(node, text_of(node))
                self.leave(text_of(node))
            case ast.Raise():
                self.emit(self.rebuilt(node), node)
                self.show(node, text_of(node))
                self.close(None)
            case ast.Assert():
                pass
            case _ if not self.involves(node):
                self.emit(node, node)
            case ast.Assign([ast.Name(name)], ast.Lambda()) if name in self.scope.functions:
                self._define(self.scope.functions[name][0])
            case ast.Assign():
                self._assign(node.targets, self.value(node.value), node)
            case ast.AugAssign():
                self._update(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._define(node)
            case ast.Delete():
                for target in node.targets:
                    self.emit(ast.Delete([self._target(target)]), node)
            case _:
                self.emit(self.rebuilt(node), node)

    def leave(self, kind: str, value: ast.Name | None = None) -> None:
        for way in reversed(self.context.exits):
            if isinstance(way, Cleanup):
                with self.within(way.context):
                    way.lower()
            elif way.kind == kind:
                if way.value and value:
                    self.store(way.value, value, value)
                return self.go(way.to)
        raise AssertionError(f"Python allows no `{kind}` here")

    def _if(self, node: ast.If) -> None:
        other, done = self.label(), self.label()
        self.condition(node.test, self.label(), other)
        with self.under(node, f"if {text_of(node.test)}"):
            self.body(node.body)
        self.go(done, other)
        self._otherwise(node, done)

    def _otherwise(self, node: ast.AST, done: Block) -> None:
        if statements := getattr(node, "orelse", None):
            with self.under(node, "else", "else"):
                self.body(statements)
        self.arrive(done)

    def loop(
        self, at: ast.For | ast.AsyncFor | ast.comprehension, over: ast.expr, body: Lower
    ) -> Loop:
        target = text_of(at.target).removeprefix("(").removesuffix(")")
        iterator = self.temporary(f"the iterator over `{text_of(at.iter)}`")
        self.store(iterator, applied(iter, over), at.iter)
        first, again, done, after = (self.label() for _ in range(4))
        loop = Loop(
            f"for {target} in {text_of(at.iter)}",
            at.iter,
            iterator,
            self.temporary(at.target),
            self.label(),
            self.label(),
            done,
            span_of(at.target, at.iter, self.scope),
        )
        self.arrive(first)
        self.close(Next(loop, is_first=True), loop.again)
        self.close(Next(loop, is_first=False), loop.body)
        start = len(self.blocks) - 1
        exits = (*self.context.exits, Exit("break", after), Exit("continue", again))
        with self.under(at.iter, loop, "for"), self.within(exits=exits):
            self._assign([at.target], load(loop.item, at.target), at.target)
            body()
        self.arrive(again)
        loop.blocks = self.blocks[start:]
        self.go(loop.again, done)
        self._otherwise(at, after)
        if not self.context.owner._options.parallel:
            loop.plan = "its class says `parallel=False`"
        return loop

    def _while(self, node: ast.While) -> None:
        test, done, after = self.label(), self.label(), self.label()
        limit = self.context.owner._options.max_iterations
        passes = self.store(self.temporary("the loop's count"), ast.Constant(0), node)
        exits = (*self.context.exits, Exit("break", after), Exit("continue", test))
        most = f", at most {limit} times" if limit else ""
        with self.under(node, f"while {text_of(node.test)}{most}"):
            # The first test is apart from the later ones, as more may be known about it.
            self.condition(node.test, body := self.label(), done)
            with self.within(exits=exits):
                if limit and not self.context.is_native:
                    which = ast.Constant(f"`while {text_of(node.test)}`")
                    count = applied(intrinsics.counted, passes, ast.Constant(limit), which)
                    self.store(passes.id, count, node.test)
                self.body(node.body)
            self.arrive(test)
            self.condition(node.test, self.label(), done)
        self.go(body, done)
        self._otherwise(node, after)

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        def cleanup() -> None:
            with self.under(node, "finally", "finally"):
                self.body(node.finalbody)

        if node.finalbody:
            self._finally(node, lambda: self._except(node), cleanup)
        else:
            self._except(node)

    def _finally(self, at: ast.AST, body: Lower, cleanup: Lower) -> None:
        outer, done = self.context, self.label()
        handler = Handler(self.label(), self.temporary("the exception"))
        with self.within(handler=handler, exits=(*outer.exits, Cleanup(outer, cleanup))):
            body()
        cleanup()
        self.go(done, handler.block)
        with self.within(handling=handler.caught):
            cleanup()
            self._raise_again(at)
        self.close(None, done)

    def _raise_again(self, at: ast.AST) -> None:
        self.emit(ast.Raise(), at)
        self.close(None)

    def _except(self, node: ast.Try | ast.TryStar) -> None:
        done = self.label()
        handler = Handler(self.label(), self.temporary("the exception"))
        with (
            self.under(node, "try"),
            self.within(handler=handler if node.handlers else self.context.handler),
        ):
            self.body(node.body)
        self._otherwise(node, self.label())
        self.go(done, handler.block)
        with self.within(handling=handler.caught):
            for clause in node.handlers:
                other, heading = (
                    self.label(),
                    f"except {text_of(clause.type)}" if clause.type else "except",
                )
                kinds = clause.type or Fixed.of(BaseException)
                test = applied(intrinsics.catches, load(handler.caught, clause), kinds)
                self.condition(placed(test, clause), self.label(), other, (heading, ""))
                with self.under(clause, heading):
                    self._clause(clause, handler)
                self.go(done, other)
            if isinstance(node, ast.TryStar):
                self.close(Maybe(usual := self.label(), done), usual)
            self._raise_again(node)
        self.close(None, done)

    def _clause(self, clause: ast.ExceptHandler, handler: Handler) -> None:
        if (name := clause.name) is None:
            return self.body(clause.body)

        def unbind() -> None:
            self.store(name, ast.Constant(None), clause)
            self.emit(ast.Delete([ast.Name(name, ast.Del())]), clause)

        self.store(name, load(handler.caught, clause), clause)
        return self._finally(clause, lambda: self.body(clause.body), unbind)

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        for item in node.items:
            entered = applied(opaque, item.context_expr)
            target = item.optional_vars
            self.emit(ast.Assign([target], entered) if target else ast.Expr(entered), node)
        usual, done = self.label(), self.label()
        self.close(Maybe(usual, done), usual)
        self.body(node.body)
        self.arrive(done)

    def _match(self, node: ast.Match) -> None:
        subject = self.store(self.temporary(node.subject), self.value(node.subject), node)
        done, written = self.label(), text_of(node.subject)
        for case in node.cases:
            matched, other, pattern = self.label(), self.label(), text_of(case.pattern)
            label = f"{written} matches {pattern}"
            takes_all = isinstance(case.pattern, ast.MatchAs) and case.pattern.pattern is None
            ways, labels = (
                (matched, matched if takes_all else other),
                ("" if takes_all else label, ""),
            )
            self.close(Branch(subject, *ways, labels, case.pattern, node.subject), matched)
            if case.guard:
                self.condition(case.guard, self.label(), other)
            guard = f" and {text_of(case.guard)}" if case.guard else ""
            with self.under(case.pattern, f"case {written} matches {pattern}{guard}"):
                self.body(case.body)
            self.go(done, other)
        self.arrive(done)

    def _assign(
        self, targets: Sequence[ast.expr], value: ast.expr, at: ast.expr | ast.stmt
    ) -> None:
        if not any(map(self.involves, targets)):
            return self.emit(ast.Assign([*targets], value), at)
        value = self.store(self.temporary("the value that is assigned"), value, at)
        for target in targets:
            self.emit(ast.Assign([self._target(target)], value), at)
        return None

    def _target(self, target: ast.expr) -> ast.expr:
        if not self.involves(target):
            return target
        if isinstance(target, ast.Tuple | ast.List) or self.scope.static(target) is not UNKNOWN:
            message = f"`{text_of(target)}` is assigned to, but has a node in it"
            raise self.refused(
                target, message, "set nodes in `__init__`, and call them on a line of their own."
            )
        made: ast.expr = self.rebuilt(target)
        return made

    def _update(self, node: ast.AugAssign) -> None:
        target: Any = copy.copy(self._target(node.target))
        if not self.involves(node.value):
            return self.emit(ast.AugAssign(target, node.op, node.value), node)
        if isinstance(target, ast.Attribute | ast.Subscript):
            target.value = self.kept(target.value, target.value)
        if isinstance(target, ast.Subscript):
            target.slice = self.kept(target.slice, target.slice)
        read = copy.copy(target)
        read.ctx = ast.Load()
        before = self.kept(read, node.target)
        if before is read and isinstance(target, ast.Name):
            return self.emit(ast.AugAssign(target, node.op, self.value(node.value)), node)
        held = self.store(self.temporary(node.target), before, node)
        updating = ast.AugAssign(ast.Name(held.id, ast.Store()), node.op, self.value(node.value))
        self.emit(updating, node)
        return self.emit(ast.Assign([target], held), node)

    def _define(self, node: Definition) -> None:
        """A function that calls nodes is lowered where it is called. Only its defaults are kept."""
        if node.name not in self.scope.functions:
            message = f"`{node.name}` calls a node, and has a decorator or is defined twice"
            raise self.refused(node, message, "make it one plain `def`.")
        defaults = [one for one in (*node.args.defaults, *node.args.kw_defaults) if one]
        self.store(node.name, self.value(placed(ast.Tuple(defaults, ast.Load()), node)), node)
