"""Built-in functions that call nodes at once, through a generator, a `map` or a `key=`."""

from __future__ import annotations

import ast
import copy
from abc import ABC
from collections import Counter

from railgraph.core.diagnostics import Diagnostic
from railgraph.ir.flow.blocks import Loop
from railgraph.ir.flow.scopes import is_any
from railgraph.ir.flow.syntax import parameters, text_of
from railgraph.pipeline.forward import intrinsics
from railgraph.pipeline.forward.emitter import applied, load, placed
from railgraph.pipeline.forward.expressions import IN_A_LIST, Expressions


class Consumers(Expressions, ABC):
    parallel_only: list[tuple[Loop, Diagnostic]]
    """Loops that mean what they do in Python only if they turn out to be parallel."""

    def consumer(self, call: ast.Call) -> ast.expr | None:
        called = self.scope.static(call.func)
        if is_any(called, sorted, min, max) and (made := self._by_key(call, called)):
            return made
        items = self._generator(call.args[0]) if call.args else None
        rest = [*call.args[1:], *call.keywords]
        if items is None or any(map(self.involves, rest)):
            return None
        if is_any(called, any, all, next) and len(call.args) <= (2 if called is next else 1):
            return self._first(call, items, called)
        is_join = getattr(call.func, "attr", "") == "join" and not self.involves(call.func)
        kind = ast.SetComp if is_any(called, set, frozenset) else ast.ListComp
        is_exact = is_join or is_any(called, list, tuple, sorted, set, frozenset)
        if not is_exact and not is_any(called, sum, min, max, dict, Counter):
            return None
        whole = placed(kind(items.elt, items.generators), items)
        # The other arguments are evaluated before the first item is.
        func = copy.copy(call.func)
        if isinstance(func, ast.Attribute) and is_join:
            func.value = self.kept(func.value, func.value)
        others = self.operands([*rest, whole])
        if not is_exact:
            self._may_stop(call, items, IN_A_LIST)
        count = len(call.args) - 1
        made = ast.Call(func, [others[-1], *others[:count]], others[count:-1])
        return ast.copy_location(made, call)

    def _may_stop(self, call: ast.Call, at: ast.expr, hint: str) -> None:
        """The function may raise after any item, and Python would then not run the later ones."""
        message = f"`{text_of(call.func)}` would stop at an item that it cannot take"
        self.parallel_only.append((self.outermost, self.refused(at, message, hint).diagnostic))

    def _generator(self, node: ast.expr) -> ast.GeneratorExp | None:
        match node:
            case ast.Call(args=[function, over], keywords=[]) if self.scope.static(
                node.func
            ) is map and self.involves(function):
                _, value, clause = self._applied_to_each(function, over)
                node = placed(ast.GeneratorExp(value, [clause]), node)
        return node if isinstance(node, ast.GeneratorExp) and self.repeats_a_call(node) else None

    def _applied_to_each(
        self, function: ast.expr, over: ast.expr
    ) -> tuple[ast.expr, ast.expr, ast.comprehension]:
        """An item, the function's value for it, and the clause that goes through the items."""
        mentioned = {part.id for part in ast.walk(function) if isinstance(part, ast.Name)}
        name = "item"
        while name in mentioned:
            name += "_"
        value: ast.expr = placed(ast.Call(function, [load(name, function)], []), function)
        if isinstance(function, ast.Lambda) and len(function.args.args) == 1:
            if len(parameters(function)) == 1:
                name, value = function.args.args[0].arg, function.body
        elif not isinstance(function, ast.Name | ast.Attribute):
            hint = "put it in a variable first."
            raise self.refused(function, "a node is chosen where it is passed on", hint)
        target = placed(ast.Name(name, ast.Store()), function)
        return load(name, function), value, ast.comprehension(target, over, [], 0)

    def _by_key(self, call: ast.Call, called: object) -> ast.expr | None:
        keys = [one for one in call.keywords if one.arg == "key" and self.involves(one)]
        if not keys or not call.args or isinstance(call.args[0], ast.Starred):
            return None
        over = call.args[0] if len(call.args) == 1 else ast.List(call.args, ast.Load())
        over = placed(applied(list, over) if called is sorted else over, call.args[0])
        rest = [one for one in call.keywords if one not in keys]
        over, *others = self.operands([over, *rest], are_early=True)
        item, key, clause = self._applied_to_each(keys[0].value, over)
        pair = ast.Tuple([item, key], ast.Load())
        pairs = self.value(placed(ast.ListComp(pair, [clause]), call))
        self.outermost.text = f"for each item of {text_of(call.func)}(...)"
        if called is not sorted:
            self._may_stop(call, keys[0].value, "work the keys out first, in a list comprehension.")
        made = applied(intrinsics.by_key, call.func, pairs)
        made.keywords = others
        return ast.fix_missing_locations(ast.copy_location(made, call))

    def _first(self, call: ast.Call, items: ast.GeneratorExp, called: object) -> ast.expr:
        result, done = self.temporary(call), self.label()
        over = self.kept(self.value(items.generators[0].iter), items.generators[0].iter)
        otherwise = call.args[1] if len(call.args) > 1 else ast.Constant(called is all)
        self.store(result, otherwise, call)

        def take() -> None:
            onward = self.label()
            if called is next:
                self.store(result, self.value(items.elt), items.elt)
            else:
                test = ast.UnaryOp(ast.Not(), items.elt) if called is all else items.elt
                self.condition(placed(test, items.elt), self.label(), onward)
                self.store(result, ast.Constant(called is any), call)
            self.go(done, onward)

        self.clauses(items, over, take)
        if called is next and len(call.args) == 1:
            self.emit(ast.Raise(applied(StopIteration)), call)
            self.close(None)
        self.arrive(done)
        return load(result, call)
