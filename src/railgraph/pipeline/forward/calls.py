"""Lowers the calls that matter: of nodes, and of the helpers that call them."""

from __future__ import annotations

import ast
import inspect
import operator
import types
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from railgraph.core.hints import Hint, show
from railgraph.core.names import suggest
from railgraph.core.source import Definition
from railgraph.ir.flow.blocks import Call, Caller, Record, Site
from railgraph.ir.flow.expressions import expect
from railgraph.ir.flow.scopes import UNKNOWN, Fixed, Scope, Variable, is_any
from railgraph.ir.flow.syntax import (
    Spot,
    as_definition,
    bindings,
    declared,
    own_nodes,
    parameters,
    text_of,
)
from railgraph.ir.resources import Resources
from railgraph.ir.steps import NO_DEFAULT
from railgraph.pipeline.forward import intrinsics
from railgraph.pipeline.forward.callees import Callee
from railgraph.pipeline.forward.emitter import Context, Exit, applied, load, placed
from railgraph.pipeline.forward.finding import own_function
from railgraph.pipeline.forward.reading import body_of, definition_of, is_generator
from railgraph.pipeline.forward.statements import Statements
from railgraph.pipeline.parts import Composite, Part
from railgraph.pipeline.signatures import read_signature

MOST_CALLS = 2000
"""Of nodes and helpers in one method, where each call of a helper counts all that is in it."""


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
        signature = inspect.signature(function, follow_wrapped=False)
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


class Lowering(Statements):
    def __init__(self, context: Context, resources: Resources | None) -> None:
        super().__init__(context)
        self.sites: dict[object, tuple[Site, Callee, ast.Call, str]] = {}
        """Each with the call as it was written, and its file."""
        self.functions: list[object] = []
        self.inner: list[Composite] = []
        self._resources = resources
        self._calls = 0

    def call(self, call: ast.Call, *, is_awaited: bool) -> ast.expr | None:
        called = self.scope.static(call.func)
        is_open = called is UNKNOWN and self.involves(call.func)
        made = self._chosen(call, is_awaited) if is_open else None
        return made or self._call_of(called, call, call.func, is_awaited)

    def _chosen(self, call: ast.Call, is_awaited: bool) -> ast.expr | None:
        """A call of one of several nodes or helpers, as a branch for each."""
        is_acall = isinstance(call.func, ast.Attribute) and call.func.attr == "acall"
        func = getattr(call.func, "value") if is_acall else call.func  # noqa: B009
        choices, has_others = self.choices.callable_as(func, self.scope)
        if not choices:
            return None
        chosen = self.store(self.temporary(func), self.value(func), func)
        result, done = self.temporary(call), self.label()
        for choice in choices:
            name, other = self._name_of(choice) or text_of(func), self.label()
            test = placed(applied(intrinsics.is_same, chosen, Fixed.of(choice)), func)
            heading = f"{text_of(func)} is {name}"
            self.condition(test, self.label(), other, (heading, ""))
            with self.under(call, f"if {heading}", heading):
                called = getattr(choice, "acall", None) if is_acall else choice
                made = self._call_of(called, call, load(name, func), is_awaited, len(choices) > 1)
            if made is None:
                message = f"`{text_of(func)}` may be `{name}`, whose calls cannot be followed"
                raise self.refused(func, message, "call it by its own name.")
            self.store(result, applied(intrinsics.unchecked, made) if choices[1:] else made, call)
            self.go(done, other)
        given = self.operands([*call.args, *call.keywords])
        args, keywords = given[: len(call.args)], given[len(call.args) :]
        func = ast.Attribute(chosen, "acall", ast.Load()) if is_acall else chosen
        # With no others it can only fail, which is no effect that a loop has to keep in order.
        func, args = (func, args) if has_others else (Fixed.of(operator.call), [func, *args])
        rest = ast.Call(func, args, keywords)
        self.store(result, ast.Await(rest) if is_awaited and has_others else rest, call)
        self.arrive(done)
        return load(result, call)

    def _name_of(self, choice: Any) -> str:
        """One that has no name is called after its place on the construct, as in `steps-0`."""
        if isinstance(choice, Part) and choice.name:
            return choice.name
        for name in dir(owner := self.context.owner):
            held: Any = inspect.getattr_static(owner, name, None)
            inside = dict(enumerate(held)) if isinstance(held, list | tuple) else held
            places = {f"{name}-{k}": v for k, v in inside.items()} if type(inside) is dict else {}
            for place, one in {name: held, **places}.items():
                if one is choice:
                    return place
        return (
            choice._options.name
            if isinstance(choice, Composite)
            else getattr(choice, "__name__", "")
        )

    def _call_of(
        self, called: Any, call: ast.Call, func: ast.expr, is_awaited: bool, is_one_of: bool = False
    ) -> ast.expr | None:
        holder = called.__self__ if isinstance(called, types.MethodType) else None
        is_async = None
        if isinstance(holder, Part | Composite) and called.__name__ == "acall":
            called, is_async, func = holder, True, getattr(func, "value", func)
        if isinstance(called, Part):
            self._check_await(call, is_awaited, is_async or called._gives_coroutine)
            return self._node(call, called, func, is_one_of)
        inner = called if isinstance(called, Composite) else None
        if inner is not None:
            called = inner.forward
        elif isinstance(holder, Composite) and holder is not self.context.owner:
            inner, func = holder, getattr(func, "value", func)
        helper = self._helper(call, called, is_sure=inner is not None)
        if helper is None:
            return None
        is_async = is_async or isinstance(helper.definition, ast.AsyncFunctionDef)
        self._check_await(call, is_awaited, is_async)
        return self._inline(call, helper, inner, text_of(func).rpartition(".")[2])

    def _check_await(self, call: ast.Call, is_awaited: bool, is_async: bool) -> None:
        self._calls += 1
        if self._calls > MOST_CALLS:
            message = f"the method has more than {MOST_CALLS:,} calls of nodes and helpers"
            raise self.refused(call, message, "use loops, or split it into several constructs.")
        if is_async and not is_awaited:
            raise self.refused(
                call,
                f"`{text_of(call.func)}(...)` is not awaited where it is called",
                "put `await` before it. For calls in parallel, await them in a comprehension.",
            )
        if is_awaited and not is_async:
            hint = "a node is awaited as `await self.name.acall(...)`."
            raise self.refused(call, f"`{text_of(call.func)}(...)` cannot be awaited", hint)

    def _node(self, call: ast.Call, part: Part[Any], func: ast.expr, is_one_of: bool) -> ast.expr:
        given = self.operands([*call.args, *call.keywords])
        if (place := (self.place(call), id(part))) not in self.sites:
            is_starred = any(isinstance(one, ast.Starred) for one in call.args)
            keywords = [keyword.arg or "" for keyword in call.keywords]
            count = None if is_starred or "" in keywords else len(call.args)
            at = Spot.of(self.scope.file, call)
            name = part.name or text_of(func).rpartition(".")[2]
            callee = Callee(part, name, count, keywords, at, self._resources)
            site = Site((*self.context.path, name), callee.step, callee.names)
            callee.is_one_of = is_one_of
            self.sites[place] = (site, callee, call, self.scope.file)
        site, result, then = self.sites[place][0], self.temporary(call), self.label()
        self.show(call, site, str(id(part)))
        made = ast.Call(Fixed.of(_packed), given[: len(call.args)], given[len(call.args) :])
        self.close(Call(site, placed(made, call), result, then), then)
        return load(result, call)

    def _helper(self, call: ast.Call, called: object, *, is_sure: bool) -> Helper | None:
        func = call.func
        hands_on = any(map(self._is_handed_on, (*call.args, *(k.value for k in call.keywords))))
        if isinstance(func, ast.Name) and func.id in self.scope.functions:
            return self._local(func) if self.involves(func) else None
        if own_function(called) is None or not (is_sure or hands_on or self.involves(func)):
            return None
        if hasattr(called, "__wrapped__"):
            message = f"`{text_of(func)}` calls a node, and has a decorator"
            raise self.refused(call, message, "remove it, and write what it does in the method.")
        return Helper.of(called)

    def _local(self, name: ast.Name) -> Helper:
        definition, around = self.scope.functions[name.id]
        self.emit(ast.Expr(name), name)  # it has to be defined by now
        given = definition.args
        written = [one for one in (*given.defaults, *given.kw_defaults) if one]
        kept = {
            one: placed(ast.Subscript(name, ast.Constant(place), ast.Load()), name)
            for place, one in enumerate(written)
        }
        kind = inspect.Parameter
        first = [*given.posonlyargs, *given.args]
        defaults = dict(zip(first[::-1], given.defaults[::-1], strict=False))
        defaults |= {
            a: one for a, one in zip(given.kwonlyargs, given.kw_defaults, strict=True) if one
        }
        groups: list[Sequence[ast.arg | None]] = [given.posonlyargs, given.args, [given.vararg]]
        groups += [given.kwonlyargs, [given.kwarg]]
        kinds = (kind.POSITIONAL_ONLY, kind.POSITIONAL_OR_KEYWORD, kind.VAR_POSITIONAL)
        listed = [
            kind(one.arg, how, default=kept[defaults[one]] if one in defaults else kind.empty)
            for group, how in zip(
                groups, (*kinds, kind.KEYWORD_ONLY, kind.VAR_KEYWORD), strict=True
            )
            for one in group
            if one
        ]
        return Helper(definition, around, inspect.Signature(listed))

    def _is_handed_on(self, node: ast.expr) -> bool:
        return self.finder.is_nodal(self.scope.static(node))

    def _inline(
        self, call: ast.Call, helper: Helper, inner: Composite | None, name: str
    ) -> ast.expr:
        key = (
            helper.around.file,
            helper.definition.lineno,
            helper.definition.col_offset,
            *map(id, helper.bound),
        )
        if any(key == one.helper for one in self.context.callers):
            message = f"`{helper.definition.name}` calls a node, and calls itself"
            raise self.refused(call, message, "write a `while` loop over a list of what is left.")
        given = self._arguments(call, helper)
        fixed = {
            k: one.held
            for k, one in given.items()
            if isinstance(one, Fixed)
            and (self._is_handed_on(one) or is_any(one.held, *helper.bound))
        }
        values = {
            k: self.store(self.temporary(f"`{k}`"), one, call)
            for k, one in given.items()
            if k not in fixed
        }
        is_whole = inner is not None and helper.definition.name == "forward"
        declared = (
            read_signature(
                helper.called,
                Spot.of(self.scope.file, call),
                inner._options.home.names,
                self.problems,
            )
            if inner is not None and is_whole
            else None
        )
        for param in declared.params if declared else ():
            if param.name in values:
                self._expect(
                    values[param.name], param.hint, f"`{name}` takes", f"{param.name}: ", call
                )
        caller = Caller(key, Spot.of(self.scope.file, call), self.scope, call)
        changes: dict[str, Any] = {"callers": (*self.context.callers, caller)}
        if inner is not None:
            self.inner.append(inner)
            changes |= {"owner": inner, "path": (*self.context.path, name)}
        with self.under(call, f"in {name}", name):
            result = self.function(helper, fixed, values, f"@{self.number()}", **changes)
        self.meanings[result] = f"`{text_of(call)}`"
        if declared is not None:
            if declared.returns is not NO_DEFAULT:
                self._expect(
                    load(result, call),
                    declared.returns,
                    f"`{name}` is declared to return",
                    "",
                    call,
                )
            self.close(Record(".".join(changes["path"]), result, then := self.label()), then)
        return load(result, call)

    def _expect(self, value: ast.expr, hint: Hint, lead: str, label: str, at: ast.AST) -> None:
        text = ast.Constant(f"{lead} `{label}{show(hint)}`")
        self.emit(ast.Expr(applied(expect, value, Fixed.of(hint), text)), at)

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


def _packed(*args: object, **kwargs: object) -> tuple[tuple[object, ...], dict[str, object]]:
    return args, kwargs


def _constant(value: object) -> ast.expr:
    return ast.Constant(value) if type(value) in (str, int, bool, type(None)) else Fixed.of(value)  # type: ignore[arg-type]


def _gathered(given: Any) -> ast.expr:
    """An argument, or the expression for those that `*args` or `**kwargs` take."""
    if isinstance(given, dict):
        return ast.Dict([ast.Constant(name) for name in given], [*given.values()])
    return ast.Tuple([*given], ast.Load()) if isinstance(given, tuple) else given
