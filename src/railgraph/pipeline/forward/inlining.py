"""Writes the bodies of the method, its helpers and its inner constructs into one flow."""

from __future__ import annotations

import ast
from abc import ABC
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from railgraph.core.hints import Hint, show
from railgraph.core.names import suggest
from railgraph.core.source import Definition
from railgraph.ir.flow.blocks import Caller, Record
from railgraph.ir.flow.expressions import expect
from railgraph.ir.flow.scopes import UNKNOWN, Fixed, Variable, is_any
from railgraph.ir.flow.syntax import (
    Spot,
    as_definition,
    bindings,
    declared,
    own_nodes,
    parameters,
    text_of,
)
from railgraph.ir.steps import NO_DEFAULT
from railgraph.pipeline.forward.emitter import Context, Exit, applied, load
from railgraph.pipeline.forward.finding import own_function
from railgraph.pipeline.forward.helpers import Helper
from railgraph.pipeline.forward.reading import body_of, is_generator
from railgraph.pipeline.forward.statements import Statements
from railgraph.pipeline.parts import Composite
from railgraph.pipeline.signatures import read_signature


class Inlining(Statements, ABC):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.functions: list[object] = []
        self.inner: list[Composite] = []

    def helper(self, call: ast.Call, called: object, *, is_sure: bool) -> Helper | None:
        func = call.func
        hands_on = any(map(self._is_handed_on, (*call.args, *(k.value for k in call.keywords))))
        if isinstance(func, ast.Name) and func.id in self.scope.functions:
            if not self.involves(func):
                return None
            self.emit(ast.Expr(func), func)  # it has to be defined by now
            return Helper.local(func, self.scope)
        if own_function(called) is None or not (is_sure or hands_on or self.involves(func)):
            return None
        if hasattr(called, "__wrapped__"):
            message = f"`{text_of(func)}` calls a node, and has a decorator"
            raise self.refused(call, message, "remove it, and write what it does in the method.")
        return Helper.of(called)

    def _is_handed_on(self, node: ast.expr) -> bool:
        return self.finder.is_nodal(self.scope.static(node))

    def inline(
        self, call: ast.Call, helper: Helper, inner: Composite | None, name: str
    ) -> ast.expr:
        """`inner` is the construct that the helper belongs to, if that is another one."""
        if any(helper.identity == one.helper for one in self.context.callers):
            message = f"`{helper.definition.name}` calls a node, and calls itself"
            raise self.refused(call, message, "write a `while` loop over a list of what is left.")
        fixed, values = {}, {}
        for key, one in self._arguments(call, helper).items():
            if isinstance(one, Fixed) and (
                self._is_handed_on(one) or is_any(one.held, *helper.bound)
            ):
                fixed[key] = one.held
            else:
                values[key] = self.store(self.temporary(f"`{key}`"), one, call)
        caller = Caller(helper.identity, Spot.of(self.scope.file, call), self.scope, call)
        changes: dict[str, Any] = {"callers": (*self.context.callers, caller)}
        signature = None
        if inner is not None:
            self.inner.append(inner)
            changes |= {"owner": inner, "path": (*self.context.path, name)}
            if helper.definition.name == "forward":
                names = inner._options.home.names
                signature = read_signature(helper.called, caller.at, names, self.problems)
        for param in signature.params if signature else ():
            claim = f"`{name}` takes `{param.name}: {show(param.hint)}`"
            self._expect(values.get(param.name), param.hint, claim, call)
        with self.under(call, f"in {name}", name):
            result = self.function(helper, fixed, values, f"@{self.number()}", **changes)
        self.meanings[result] = f"`{text_of(call)}`"
        if signature is not None:
            claim = f"`{name}` is declared to return `{show(signature.returns)}`"
            self._expect(load(result, call), signature.returns, claim, call)
            self.close(Record(".".join(changes["path"]), result, then := self.label()), then)
        return load(result, call)

    def _expect(self, value: ast.expr | None, hint: Hint, claim: str, at: ast.AST) -> None:
        if value is not None and hint not in (Any, NO_DEFAULT):
            self.emit(ast.Expr(applied(expect, value, Fixed.of(hint), ast.Constant(claim))), at)

    def _arguments(self, call: ast.Call, helper: Helper) -> dict[str, ast.expr]:
        """What each parameter gets. A node or a construct is handed over as itself."""
        name = helper.definition.name
        if any(isinstance(a, ast.Starred) for a in call.args) or not all(
            k.arg for k in call.keywords
        ):
            message = f"`{name}` calls a node, and is called with `*` or `**`"
            raise self.refused(call, message, "write its arguments out.")
        values = [
            Fixed.of(self.scope.static(one))
            if self._is_handed_on(one)
            else self.kept(self.value(one), one)
            for one in (*call.args, *(keyword.value for keyword in call.keywords))
        ]
        count = len(call.args)
        named = {str(k.arg): one for k, one in zip(call.keywords, values[count:], strict=True)}
        try:
            bound = helper.signature.bind(*map(Fixed.of, helper.bound), *values[:count], **named)
        except TypeError as error:
            hint = f"it is defined with ({ast.unparse(helper.definition.args)})."
            raise self.refused(
                call, f"in the call of `{name}`: {error}", hint, "bad-call"
            ) from None
        bound.apply_defaults()
        return {parameter: _gathered(one) for parameter, one in bound.arguments.items()}

    def function(
        self,
        helper: Helper,
        fixed: Mapping[str, object],
        values: Mapping[str, ast.expr],
        suffix: str,
        **changes: Any,
    ) -> Variable:
        """Lower a function's body here, and give the variable that gets its value."""
        definition = helper.definition
        if helper.called is not None and helper.called not in self.functions:
            self.functions.append(helper.called)
        statements, names = body_of(definition)
        scope = helper.around.inner({name: name + suffix for name in names}, fixed)
        places = Counter([*bindings(statements), *parameters(definition)])
        inside = [part for statement in definition.body for part in ast.walk(statement)]
        unstable = declared(
            [part for part in inside if isinstance(part, ast.Nonlocal)], ast.Nonlocal
        )
        steady = {name for name in names if places[name] == 1} - unstable
        for local in _definitions(statements):
            if local.name in steady:
                scope.functions[local.name] = (local, scope)
        self.choices.settle(statements, scope, set(names) - unstable)
        unstable |= {part.target.id for part in inside if isinstance(part, ast.NamedExpr)}
        result, done = self.temporary("the result"), self.label()
        changes |= {
            "exits": (Exit("return", done, result),),
            "unstable": self.context.unstable | unstable,
        }
        with self.within(scope=scope, **changes):
            self._check_whole(definition, [name for name in fixed if places[name] > 1])
            self.blocks[-1].fresh = [name + suffix for name in names if suffix]
            for name, value in values.items():
                self.store(name, value, definition)
            self.body(statements)
            self.store(result, ast.Constant(None), definition.body[-1])
        self.arrive(done)
        return result

    def _check_whole(self, definition: Definition, reassigned: list[str]) -> None:
        """Refuse what works only in a function that is in one piece."""
        name, scope = definition.name, self.scope
        if is_generator(definition):
            raise self.refused(definition, f"`{name}` is a generator", "return a list.")
        if reassigned:
            message = f"`{name}` assigns to `{reassigned[0]}`, which holds nodes"
            raise self.refused(definition, message, "use another name.")
        inside = list(own_nodes(definition.body))
        assigned = {
            one.attr
            for one in inside
            if isinstance(one, ast.Attribute) and not isinstance(one.ctx, ast.Load)
        }
        for call in (node for node in inside if isinstance(node, ast.Call)):
            func, called = call.func, scope.static(call.func)
            if is_any(called, locals, vars, dir, eval, exec) and len(call.args) == is_any(
                called, eval, exec
            ):
                message = f"`{text_of(func)}` would look at the method's variables by name"
                raise self.refused(call, message, "pass the values in a dict.")
            if isinstance(func, ast.Attribute) and called is UNKNOWN and func.attr not in assigned:
                owner = scope.static(func.value)
                if isinstance(owner, Composite) and not hasattr(owner, "__getattr__"):
                    known = [one for one in dir(owner) if not one.startswith("_")]
                    message = f"`{type(owner).__name__}` has no node or method `{func.attr}`"
                    hint = suggest(func.attr, known, "it has")
                    self.problems.append(
                        self.refused(func, message, hint, "unknown-attribute").diagnostic
                    )


def _definitions(statements: Sequence[ast.stmt]) -> Iterator[Definition]:
    for node in own_nodes(statements):
        match node:
            case ast.Assign([ast.Name(name)], ast.Lambda() as function):
                yield as_definition(function, name)
            case ast.FunctionDef(decorator_list=[]) | ast.AsyncFunctionDef(decorator_list=[]):
                yield node


def _gathered(given: Any) -> ast.expr:
    """An argument, or the expression for those that `*args` or `**kwargs` take."""
    if isinstance(given, dict):
        return ast.Dict([ast.Constant(name) for name in given], [*given.values()])
    return ast.Tuple([*given], ast.Load()) if isinstance(given, tuple) else given
