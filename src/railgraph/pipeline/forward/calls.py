"""Finds out what each call is of, and makes a step of each call of a node."""

from __future__ import annotations

import ast
import inspect
import operator
import types
from typing import Any

from railgraph.ir.flow.blocks import Call, Site
from railgraph.ir.flow.scopes import UNKNOWN, Fixed
from railgraph.ir.flow.syntax import (
    Spot,
    text_of,
)
from railgraph.ir.resources import Resources
from railgraph.pipeline.forward import intrinsics
from railgraph.pipeline.forward.callees import Callee
from railgraph.pipeline.forward.emitter import Context, applied, load, placed
from railgraph.pipeline.forward.inlining import Inlining
from railgraph.pipeline.parts import Composite, Part

MOST_CALLS = 2000
"""Of nodes and helpers in one method, where each call of a helper counts all that is in it."""


class Lowering(Inlining):
    def __init__(self, context: Context, resources: Resources | None) -> None:
        super().__init__(context)
        self.sites: dict[object, tuple[Site, Callee, ast.Call, str]] = {}
        """Each with the call as it was written, and its file."""
        self._resources = resources
        self._calls = 0

    def call(self, call: ast.Call, *, is_awaited: bool) -> ast.expr | None:
        called = self.scope.static(call.func)
        is_open = called is UNKNOWN and self.involves(call.func)
        made = self._chosen(call, is_awaited) if is_open else None
        return made or self._call_of(called, call, call.func, is_awaited)

    def _chosen(self, call: ast.Call, is_awaited: bool) -> ast.expr | None:
        """A call of one of several nodes or helpers, as a branch for each."""
        func: Any = call.func
        if is_acall := getattr(func, "attr", "") == "acall":
            func = func.value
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
        helper = self.helper(call, called, is_sure=inner is not None)
        if helper is None:
            return None
        is_async = is_async or isinstance(helper.definition, ast.AsyncFunctionDef)
        self._check_await(call, is_awaited, is_async)
        return self.inline(call, helper, inner, text_of(func).rpartition(".")[2])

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


def _packed(*args: object, **kwargs: object) -> tuple[tuple[object, ...], dict[str, object]]:
    return args, kwargs
