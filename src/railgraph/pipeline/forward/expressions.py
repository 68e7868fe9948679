"""Takes the node calls out of an expression, keeping Python's order of evaluation."""

from __future__ import annotations

import ast
import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from railgraph.core import hints
from railgraph.ir.flow.blocks import Block, Branch, Loop
from railgraph.ir.flow.scopes import is_any
from railgraph.ir.flow.syntax import INTERPOLATION, Comprehension, targets_of, text_of
from railgraph.pipeline.forward import intrinsics
from railgraph.pipeline.forward.emitter import Emitter, applied, load, placed

IN_A_LIST = "put it in square brackets, as a list comprehension, or write a `for` loop."


class Expressions(Emitter, ABC):
    """Each method emits what must run first, and gives an expression that is left to Python."""

    outermost: Loop
    """Of the comprehension that was lowered last."""

    @abstractmethod
    def consumer(self, call: ast.Call) -> ast.expr | None:
        """The value of a call such as `any(...)` around node calls, if it is one."""

    @abstractmethod
    def call(self, call: ast.Call, *, is_awaited: bool) -> ast.expr | None:
        """The value of a call of a node or of a helper; `None` if it is neither."""

    @abstractmethod
    def loop(
        self,
        at: ast.For | ast.AsyncFor | ast.comprehension,
        over: ast.expr,
        body: Callable[[], None],
    ) -> Loop: ...

    def value(self, node: ast.expr) -> ast.expr:
        if not self.involves(node):
            return node
        match node:
            case ast.Name() | ast.Attribute() if (
                node in self.choices.followed and not self._has_call(node)
            ):
                return node
            case ast.Await(value=ast.Call() as call) if made := self.call(call, is_awaited=True):
                return made
            case ast.Call() if made := self.call(node, is_awaited=False) or self.consumer(node):
                return made
            case ast.Call():
                return self._plain_call(node)
            case ast.BoolOp():
                return self._short_circuit(node, node.op, [(one, one) for one in node.values])
            case ast.Compare() if len(node.ops) > 1:
                return self._chain(node)
            case ast.IfExp():
                return self._either(node)
            case ast.NamedExpr():
                return self.store(node.target.id, self.value(node.value), node)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                return self._comprehension(node)
            case ast.Lambda():
                hint = "give it a name of its own and call it by that, or use a comprehension."
                raise self.refused(node, "a lambda that calls a node is passed on", hint)
            case ast.Name() | ast.Attribute() if not self._has_call(node):
                raise self.refused(
                    node,
                    f"`{text_of(node)}` can reach a node, and goes where it cannot be followed",
                    "call it by its own name, or through a local variable or a list or dict that "
                    "is written out whole; here, or in a helper with no decorator.",
                )
        rebuilt: ast.expr = self.rebuilt(node)
        return rebuilt

    def rebuilt(self, node: Any) -> Any:
        """A copy of a node that evaluates its operands in turn, with their calls taken out."""
        made = copy.copy(node)
        if isinstance(node, ast.Dict):
            pairs = list(zip(node.keys, node.values, strict=True))
            flat = [one for k, v in pairs for one in ([k, v] if k else [ast.keyword(None, v)])]
            found = iter(self.operands(flat))
            done = [
                (next(found), next(found)) if k else (None, next(found).value) for k, _ in pairs
            ]
            made.keys, made.values = [k for k, _ in done], [v for _, v in done]
            return made
        given = [
            one for one in ast.iter_child_nodes(node) if isinstance(one, ast.expr | ast.keyword)
        ]
        lowered = dict(zip(given, self.operands(given), strict=True))
        for field, held in ast.iter_fields(node):
            if isinstance(held, list):
                setattr(made, field, [lowered.get(one, one) for one in held])
            elif isinstance(held, ast.expr):
                setattr(made, field, lowered[held])
        return made

    def operands(self, given: Sequence[Any], *, are_early: bool = False) -> list[Any]:
        """Those that come before a call are evaluated now, so the call cannot change them."""
        calls = [place for place, one in enumerate(given) if self.involves(one)]
        last = len(given) if are_early else max(calls, default=0)
        return [self._operand(one, is_early=place < last) for place, one in enumerate(given)]

    def _operand(self, node: Any, *, is_early: bool) -> Any:
        if isinstance(node, INTERPOLATION):  # it must stay in its t-string, so its parts are kept
            made = copy.copy(node)
            parts = [one for one in (node.value, node.format_spec) if one]
            made.value, *spec = self.operands(parts, are_early=is_early)
            made.format_spec = spec[0] if spec else None
            return made
        if not isinstance(node, ast.Starred | ast.keyword | ast.FormattedValue):
            return self.kept(self.value(node), node) if is_early else self.value(node)
        made = self.rebuilt(node)
        if not is_early:
            return made
        if isinstance(node, ast.FormattedValue):
            return placed(ast.FormattedValue(self.kept(ast.JoinedStr([made]), node), -1), node)
        whole = made.value
        if isinstance(node, ast.Starred):
            whole = ast.List([ast.Starred(whole, ast.Load())], ast.Load())
        elif node.arg is None:
            whole = ast.Dict([None], [whole])
        made.value = self.kept(whole, node.value)
        return made

    def kept(self, value: ast.expr, written: ast.expr) -> ast.expr:
        """The value as it is now."""
        fixed = self.scope.static(value)
        is_code = hints.is_routine(fixed) or inspect.isclass(fixed) or inspect.ismodule(fixed)
        name = value.id if isinstance(value, ast.Name) else ""
        is_own = self.scope.variable(name) or fixed is self.context.owner
        if isinstance(value, ast.Constant) or (
            (is_own or is_code) and name not in self.context.unstable
        ):
            return value
        return self.store(self.temporary(written), value, written)

    def condition(
        self, test: ast.expr, yes: Block, no: Block, labels: tuple[str, str] | None = None
    ) -> None:
        """Go to `yes` or `no`, and enter `yes`."""
        self._branch(test, yes, no, labels)
        self.go(yes, yes)

    def _branch(
        self, test: ast.expr, yes: Block, no: Block, labels: tuple[str, str] | None
    ) -> None:
        match test:
            case ast.UnaryOp(op=ast.Not()) if self.involves(test):
                self._branch(test.operand, no, yes, None)
            case ast.BoolOp() if self.involves(test):
                for one in test.values[:-1]:
                    onward = self.label()
                    self._branch(
                        one, *((yes, onward) if isinstance(test.op, ast.Or) else (onward, no)), None
                    )
                    self.arrive(onward)
                self._branch(test.values[-1], yes, no, None)
            case ast.Constant():
                self.go(yes if test.value else no)
            case _:
                self.close(Branch(self.value(test), yes, no, labels or labels_of(test)))

    def _short_circuit(
        self, node: ast.expr, op: ast.boolop, parts: Sequence[tuple[ast.expr, Any]]
    ) -> ast.expr:
        """`parts` has each operand as it was written, and as an expression or a maker of one."""
        result, done = self.temporary(node), self.label()
        for place, (written, part) in enumerate(parts, 1):
            operand = part() if callable(part) else self.value(part)
            if place == len(parts):
                self.store(result, operand, written)
                break
            onward = self.label()
            ways = (done, onward) if isinstance(op, ast.Or) else (onward, done)
            test = placed(ast.NamedExpr(ast.Name(result, ast.Store()), operand), written)
            self.close(Branch(test, *ways, labels_of(written)), onward)
        self.arrive(done)
        return load(result, node)

    def _chain(self, node: ast.Compare) -> ast.expr:
        held = [self.kept(self.value(node.left), node.left)]

        def link(op: ast.cmpop, right: ast.expr) -> ast.expr:
            held.append(self.kept(self.value(right), right))
            return ast.Compare(held[-2], [op], [held[-1]])

        links = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
        parts = [
            (placed(ast.Compare(left, [op], [right]), node), lambda op=op, one=right: link(op, one))
            for left, op, right in links
        ]
        return self._short_circuit(node, ast.And(), parts)

    def _either(self, node: ast.IfExp) -> ast.expr:
        result, other, done = self.temporary(node), self.label(), self.label()
        self.condition(node.test, self.label(), other)
        with self.under(node, f"if {text_of(node.test)}"):
            self.store(result, self.value(node.body), node.body)
        self.go(done, other)
        with self.under(node, "else", "else"):
            self.store(result, self.value(node.orelse), node.orelse)
        self.arrive(done)
        return load(result, node)

    def _has_call(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Attribute):
            node = node.value
        return not isinstance(node, ast.Name) and not (
            isinstance(node, ast.Call) and is_any(self.scope.static(node.func), super, type)
        )

    def _plain_call(self, call: ast.Call) -> ast.expr:
        func, given = call.func, [*call.args, *call.keywords]
        is_early = any(map(self.involves, given))
        # A bound method is hard to store, so its object is kept instead.
        if is_early and isinstance(func, ast.Attribute) and not callable(self.scope.static(func)):
            holder = self.kept(self.value(func.value), func.value)
            self.emit(ast.Expr(applied(intrinsics.look_up, holder, ast.Constant(func.attr))), func)
            func = placed(ast.Attribute(holder, func.attr, ast.Load()), func)
        else:
            func = self._operand(func, is_early=is_early)
        given = self.operands(given)
        count = len(call.args)
        made: ast.expr = placed(ast.Call(func, given[:count], given[count:]), call)  # type: ignore[arg-type]
        return made

    def repeats_a_call(self, node: Comprehension) -> bool:
        rest = copy.copy(node)
        rest.generators = [copy.copy(node.generators[0]), *node.generators[1:]]
        rest.generators[0].iter = ast.Constant(None)
        return self.involves(rest)

    def _comprehension(self, node: Comprehension) -> ast.expr:
        if isinstance(node, ast.GeneratorExp) and self.repeats_a_call(node):
            message = "a generator calls its nodes whenever it is read, which cannot be known"
            raise self.refused(node, message, IN_A_LIST)
        over = self.value(node.generators[0].iter)
        if not self.repeats_a_call(node):
            made = copy.copy(node)
            made.generators = [copy.copy(node.generators[0]), *node.generators[1:]]
            made.generators[0].iter = over
            return made
        over = self.kept(over, node.generators[0].iter)
        empty = {ast.ListComp: ast.List([], ast.Load()), ast.SetComp: applied(set)}
        result = self.store(self.temporary(node), empty.get(type(node), ast.Dict([], [])), node)

        def add() -> None:
            if isinstance(node, ast.DictComp):
                key, value = self.operands([node.key, node.value])
                key = self.kept(key, node.key)  # an assignment would evaluate it second
                self.emit(ast.Assign([ast.Subscript(result, key, ast.Store())], value), node)
            else:
                method = "append" if isinstance(node, ast.ListComp) else "add"
                adding = ast.Attribute(result, method, ast.Load())
                self.emit(ast.Expr(ast.Call(adding, [self.value(node.elt)], [])), node)

        self.clauses(node, over, add)
        return result

    def clauses(self, node: Comprehension, over: ast.expr, innermost: Callable[[], None]) -> None:
        if any(clause.is_async for clause in node.generators):
            hint = "collect the items in a list first."
            raise self.refused(node, "`async for` cannot be around a node call", hint)
        # The first iterable is evaluated outside, where a target's name may mean something else.
        first = self.store(self.temporary(node.generators[0].iter), over, node)
        number = self.number()
        own = {name: f"{name}@{number}" for name in targets_of(node)}

        def clauses(index: int) -> Loop:
            clause = node.generators[index]

            def body() -> None:
                skip = self.label()
                for test in clause.ifs:
                    self.condition(test, self.label(), skip)
                clauses(index + 1) if clause is not node.generators[-1] else innermost()
                self.arrive(skip)

            return self.loop(clause, self.value(clause.iter) if index else first, body)

        scope = self.scope.inner(own)
        scope.holders.update(self.scope.holders)  # a comprehension's are among its function's
        with self.within(scope=scope):
            self.blocks[-1].fresh = tuple(own.values())
            self.outermost = clauses(0)


def labels_of(test: ast.expr) -> tuple[str, str]:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return text_of(test), text_of(test.operand)
    is_simple = isinstance(test, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
    return text_of(test), f"not {text_of(test)}" if is_simple else f"not ({text_of(test)})"
