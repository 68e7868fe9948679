"""The type of an expression, from the types of the variables. What is not plain is `Any`."""

from __future__ import annotations

import ast
import dataclasses
from collections import abc
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Never

from pydantic import BaseModel
from typing_extensions import is_typeddict

from railgraph.core import hints
from railgraph.core.diagnostics import Code
from railgraph.core.hints import Hint, Namespace
from railgraph.core.names import suggest
from railgraph.ir import paths
from railgraph.ir.compat import fits
from railgraph.ir.flow import narrowing
from railgraph.ir.flow.effects import CHANGES
from railgraph.ir.flow.facts import number_of
from railgraph.ir.flow.narrowing import either, widened
from railgraph.ir.flow.scopes import UNKNOWN, Fixed, Scope, is_any
from railgraph.ir.flow.states import FALSE, TRUE, Known, State, drop, joined, note
from railgraph.ir.flow.syntax import Closure, Comprehension, bindings, targets_of

_GIVES: dict[Any, Hint] = {len: int, str: str, repr: str, int: int, float: float, range: range}
_TEXT = {"strip", "lower", "upper", "replace", "join", "format", "title"}


Report = Callable[[Scope, ast.expr, Code, str, str], None]


def expect(value: object, hint: Hint, claim: str) -> None:
    """Has the verifier compare the value's type with a declared one. It does nothing in a run."""


@dataclass(frozen=True, slots=True)
class Typer:
    """Reads the code of one scope. Its methods bring the state that they are given up to date."""

    scope: Scope
    names: Namespace
    report: Report
    volatile: Mapping[str, Known]
    """The variables that a closure may set at any time."""

    def known(self, node: ast.expr, state: State) -> Known:
        hint = self.type_of(node, state)
        key = self._key(node) if isinstance(node, ast.Name) else None
        return Known(hint, state[key].origin if key in state else "")

    def type_of(self, node: ast.AST, state: State) -> Hint:
        match node:
            case ast.Constant():
                return narrowing.type_of_constant(node.value)
            case ast.Name():
                return self._read(node, state)
            case ast.Attribute():
                return self._attribute(node, state)
            case ast.NamedExpr():
                self.assign(node.target, known := self.known(node.value, state), state)
                return known.hint
            case ast.BoolOp() | ast.IfExp():
                return self._choice(node, state)
            case ast.Call():
                return self._call(node, state)
            case _ if isinstance(node, Comprehension):
                return self._comprehension(node, dict(state), state)
            case _ if isinstance(node, Closure | ast.ClassDef):
                return Any
        parts = [self.type_of(one, state) for one in _operands(node)]
        match node:
            case ast.List():
                return hints.generic(list, either(parts))
            case ast.Tuple() if parts and not any(isinstance(e, ast.Starred) for e in node.elts):
                return hints.generic(tuple, *parts)
            case ast.Subscript():
                return _subscript(parts[0], node.slice, self.names)
            case ast.BinOp(op=ast.Add() | ast.Sub()) if len(same := {*map(widened, parts)}) == 1:
                return same.pop() if same <= {int, float, str} else Any
            case ast.JoinedStr():
                return str
        return {ast.Dict: dict, ast.Set: set}.get(type(node), Any)

    def assign(self, target: ast.expr, known: Known, state: State) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            cls, held = hints.split(known.hint)
            if cls is not tuple or len(held) != len(target.elts) or Ellipsis in held:
                held = (element_of(known.hint),) * len(target.elts)
            for one, hint in zip(target.elts, held, strict=True):
                self.assign(one, Known(hint), state)
        elif isinstance(target, ast.Starred):
            self.assign(target.value, Known(), state)
        elif isinstance(target, ast.Name):
            self.bind(target.id, known, state)
        else:
            for operand in _operands(target):
                self.type_of(operand, state)
            field = f".{target.attr}" if isinstance(target, ast.Attribute) else "."
            for key in [key for key in state if field in key and key[0] != "?"]:
                del state[key]
            if isinstance(target, ast.Subscript):
                self._add(target.value, Any, state)
            elif place := self._key(target):
                state[place] = Known(widened(known.hint))

    def bind(self, name: str, known: Known | None, state: State) -> None:
        if variable := self.scope.variable(name):
            drop(variable, state)
            if known is not None:
                state[variable] = known
            if known is not None and known.hint in (TRUE, FALSE):  # a flag
                state[f"?{variable}.{name}"] = Known(known.hint)

    def split(self, test: ast.expr, state: State) -> tuple[State | None, State | None]:
        """The state where the test holds, and where it does not."""
        match test:
            case ast.UnaryOp(op=ast.Not()):
                return self.split(test.operand, state)[::-1]
            case ast.BoolOp():
                step = -1 if isinstance(test.op, ast.Or) else 1
                onward: State | None = state
                ended = []
                for one in test.values:
                    onward, out = (
                        self.split(one, onward)[::step] if onward is not None else (None, None)
                    )
                    ended.append(out)
                return (onward, joined(ended)) if step == 1 else (joined(ended), onward)
            case ast.NamedExpr() if not isinstance(test.value, ast.Name | ast.Attribute):
                sides = self.split(test.value, state)
                hint = replace(self, report=lambda *_: None).type_of(test.value, dict(state))
                for side, part in zip(sides, narrowing.by_truth(hint), strict=True):
                    if side is not None:
                        self.bind(test.target.id, Known(part if part is not Never else Any), side)
                return sides
        state = dict(state)
        # An attribute or a global alone may be a switch, so both of its branches are checked.
        is_local = any(self._key(part) for part in ast.walk(test) if isinstance(part, ast.Name))
        number = number_of(test, lambda node: self.value_of(node, state)) if is_local else None
        subject, by = self._narrower(test)
        hint = self.type_of(test, state)
        if subject is not test:
            hint = replace(self, report=lambda *_: None).type_of(subject, dict(state))
        self.forget(test, state, subject)
        yes, no = (self.narrowed([subject], part, state) for part in by(hint))
        if number is not None:
            yes, no = (yes, None) if number else (None, no)
        return self._noted(test, True, yes), self._noted(test, False, no)

    def value_of(self, node: ast.expr, state: State) -> Any:
        known = state.get(self._key(node) or "")
        if known is None or not isinstance(node, ast.Name):
            return self.scope.static(node)
        return narrowing.value_of(known.hint)

    def outcome(self, test: ast.expr, state: State) -> bool | None:
        """Whether the test held when it was last made."""
        known = state.get(self._outcome_key(test) or "", Known())
        return known.hint == TRUE if known.hint in (TRUE, FALSE) else None

    def _noted(self, test: ast.expr, holds: bool, state: State | None) -> State | None:
        if state is not None and (key := self._outcome_key(test)):
            note(key, holds, state)
        return state

    def _outcome_key(self, test: ast.expr) -> str | None:
        parts = list(ast.walk(test))
        if any(isinstance(part, ast.Call | ast.NamedExpr | ast.Await) for part in parts):
            return None
        names = [self.scope.variable(one.id) for one in parts if isinstance(one, ast.Name)]
        return f"?{','.join(filter(None, names))}.{ast.unparse(test)}"

    def narrowed(self, subjects: Iterable[ast.expr], hint: Hint, state: State) -> State | None:
        if hint is Never:
            return None
        state = dict(state)
        for subject in subjects:
            named = isinstance(subject, ast.NamedExpr)
            for one in (subject.target, subject.value) if named else (subject,):  # type: ignore[attr-defined]
                if (key := self._key(one)) and ("." in key or key in state):
                    state[key] = replace(state.get(key, Known()), hint=hint)
        return state

    def forget(self, test: ast.expr, state: State, subject: ast.expr | None = None) -> None:
        """A test may tell the members of a union apart in a way that is not followed here."""
        quiet = replace(self, report=lambda *_: None)
        asks = {one for call in ast.walk(test) if isinstance(call, ast.Call) for one in call.args}
        probes = any(getattr(part, "id", "") == "hasattr" for part in ast.walk(test))
        for part in ast.walk(test):
            if part is not subject and isinstance(part, ast.expr) and (key := self._key(part)):
                members = set(hints.members(widened(quiet.type_of(part, dict(state)))))
                is_union = len(members if part in asks else members - {hints.NoneType}) > 1
                if (is_union or probes) and ("." in key or key in state):
                    state[key] = replace(state.get(key, Known()), hint=Any)

    def _narrower(self, test: ast.expr) -> tuple[ast.expr, Callable[[Hint], narrowing.Split]]:
        """The part of a test whose type it splits, and how."""
        match test:
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                is_in = isinstance(op, ast.In | ast.NotIn)
                listed = getattr(right, "elts", [test]) if is_in else [right]
                values = [narrowing.constant(one, self.scope) for one in listed]
                step = -1 if isinstance(op, ast.IsNot | ast.NotEq | ast.NotIn) else 1
                is_order = isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
                if not is_order and UNKNOWN not in values:
                    return left, lambda hint: narrowing.by_values(hint, values)[::step]
            case ast.Call(args=[subject, kinds]) if self.scope.static(test.func) is isinstance:
                classes = [self.scope.static(one) for one in _choices(kinds)]
                if all(isinstance(one, type) for one in classes):
                    return subject, lambda hint: narrowing.by_classes(hint, classes)
        return test, narrowing.by_truth

    def _key(self, node: ast.expr) -> str | None:
        if isinstance(node, ast.Attribute):
            return (holder := self._key(node.value)) and f"{holder}.{node.attr}"
        return self.scope.variable(node.id) if isinstance(node, ast.Name) else None

    def _read(self, name: ast.Name, state: State) -> Hint:
        variable = self.scope.variable(name.id)
        if variable is None:
            if self.scope.static(name) is UNKNOWN and name.id not in self.volatile:
                hint = suggest(name.id, self.scope.variables, "the variables here are")
                self.report(self.scope, name, "unset-variable", f"`{name.id}` is not defined", hint)
            return Any
        known = self.volatile.get(variable) or state.get(variable)
        if (known is None or known.may_be_unset) and not name.id.startswith("%"):
            where = "on one of the ways here" if known else "here"
            hint = f"set it on every path, or start with `{name.id} = None`."
            self.report(
                self.scope, name, "unset-variable", f"`{name.id}` has no value {where}", hint
            )
        return known.hint if known else Any

    def _attribute(self, node: ast.Attribute, state: State) -> Hint:
        holder = self.type_of(node.value, state)
        if (key := self._key(node)) in state:
            return state[key].hint
        if (value := narrowing.constant(node, self.scope)) is not UNKNOWN:
            return narrowing.type_of_constant(value)
        found, errors = [], []
        for member in hints.members(holder):
            cls = hints.split(member)[0]
            is_closed = hints.is_subclass(cls, BaseModel) or dataclasses.is_dataclass(cls)
            try:
                if is_closed and not node.attr.startswith("_"):
                    found.append(paths.field_of(member, node.attr, self.names))
                elif member is not hints.NoneType:
                    found.append(Any)
            except paths.PathError as error:
                errors.append(error)
        if errors and not found:
            self.report(self.scope, node, "unknown-attribute", str(errors[0]), errors[0].hint)
        return Any if paths.Method in found else hints.union(found)

    def _choice(self, node: ast.BoolOp | ast.IfExp, state: State) -> Hint:
        found: list[Hint] = []
        ends: list[State | None] = []
        if isinstance(node, ast.IfExp):
            for side, arm in zip(
                self.split(node.test, state), (node.body, node.orelse), strict=True
            ):
                found += [] if side is None else [self.type_of(arm, side)]
                ends.append(side)
        else:
            step = -1 if isinstance(node.op, ast.Or) else 1
            onward: State | None = dict(state)
            for one in node.values:
                if onward is not None:
                    hint = self.type_of(one, dict(onward))
                    found.append(
                        hint if one is node.values[-1] else narrowing.by_truth(hint)[::step][1]
                    )
                    onward, out = self.split(one, onward)[::step]
                    ends.append(out)
            ends.append(onward)
        state.update(joined(ends) or {})
        return either(found) if either(found) is not Never else Any

    def _call(self, call: ast.Call, state: State) -> Hint:
        self.type_of(call.func, state)
        given = [self.type_of(one, state) for one in (*call.args, *call.keywords)]
        called = self.scope.static(call.func)
        if called is expect:
            self._compare(call, given[0])
        if isinstance(call.func, ast.Attribute) and called is UNKNOWN:
            holder, method = call.func.value, call.func.attr
            if method in CHANGES:
                self._add(holder, given[0] if method == "append" and given else Any, state)
            key = self._key(holder)
            cls, held = hints.split(
                replace(self, report=lambda *_: None).type_of(holder, dict(state))
            )
            if cls is dict and len(held) == 2 and method in ("values", "items"):
                element = held[1] if method == "values" else hints.generic(tuple, *held)
                return hints.generic(abc.Collection, element)
            is_text = key in state and widened(state[key].hint) is str
            return str if is_text and method in _TEXT else Any
        if isinstance(called, type) and hints.is_record(called):
            return called
        if given and is_any(called, list, sorted, reversed, enumerate, iter):
            element = element_of(given[0])
            element = hints.generic(tuple, int, element) if called is enumerate else element
            is_list = is_any(called, list, sorted) or isinstance(call.func, Fixed)
            return hints.generic(list if is_list else abc.Iterator, element)
        return next((hint for one, hint in _GIVES.items() if one is called), Any)

    def _compare(self, call: ast.Call, given: Hint) -> None:
        declared = self.scope.static(call.args[1])
        if misfits := [one for one in hints.members(given) if not fits(one, declared, self.names)]:
            shown = hints.show(widened(hints.union(misfits)))
            message = f"{ast.literal_eval(call.args[2])}, but the value may be `{shown}`"
            hint = "change the annotation, or give it that type on every path."
            self.report(self.scope, call, "type-mismatch", message, hint)

    def _add(self, holder: ast.expr, element: Hint, state: State) -> None:
        key = self._key(holder)
        if key in state and hints.split(state[key].hint)[0] is list:
            held = either([*hints.split(state[key].hint)[1], element])
            state[key] = Known(hints.generic(list, held), "", state[key].may_be_unset)

    def _comprehension(self, node: Comprehension, inside: State, state: State) -> Hint:
        own = {name: f"{name}@{id(node)}" for name in targets_of(node)}
        # A generator reads its variables later, when they may be set.
        report = (lambda *_: None) if isinstance(node, ast.GeneratorExp) else self.report
        inner = replace(self, scope=self.scope.inner(own), report=report)
        for clause in node.generators:
            over = (self if clause is node.generators[0] else inner).type_of(clause.iter, inside)
            inner.assign(clause.target, Known(element_of(over)), inside)
            for test in clause.ifs:
                inside = inner.split(test, inside)[0] or inside
        made = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        found = [inner.type_of(one, inside) for one in made]
        for name in bindings([node]):
            self.bind(name, Known(), state)
        cls = {ast.ListComp: list, ast.SetComp: set, ast.DictComp: dict}.get(type(node))
        return hints.generic(cls or abc.Iterator, *found)


def element_of(hint: Hint) -> Hint:
    """What a `for` takes from a value."""
    found = [
        (*hints.arguments_as(member, abc.Iterable), Any)[0]
        if hints.is_subclass(hints.split(member)[0], abc.Iterable) and not hints.is_record(member)
        else Any
        for member in hints.members(hint)
        if member is not hints.NoneType
    ]
    return hints.union(one for one in found if one is not Never)


def _subscript(holder: Hint, index: ast.expr, names: Namespace) -> Hint:
    cls, held = hints.split(holder)
    if is_typeddict(cls) and isinstance(index, ast.Constant):
        return hints.fields(holder, names).get(str(index.value), Any)
    if cls is list and isinstance(index, ast.Slice):
        return holder
    if cls is list and isinstance(index, ast.Constant | ast.UnaryOp):
        element = element_of(holder)  # in a mixed list, the place may tell which it is
        return element if len(hints.members(widened(element))) == 1 else Any
    return held[1] if cls is dict and len(held) == 2 else Any


def _operands(node: ast.AST) -> list[ast.AST]:
    return [one for one in ast.iter_child_nodes(node) if isinstance(one, ast.expr | ast.keyword)]


def _choices(kinds: ast.expr) -> list[ast.expr]:
    if isinstance(kinds, ast.Tuple | ast.BinOp):
        parts = kinds.elts if isinstance(kinds, ast.Tuple) else [kinds.left, kinds.right]
        return [one for part in parts for one in _choices(part)]
    return [kinds]
