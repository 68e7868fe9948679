"""Follows the types of a flow's variables along every path, and finds those that may be unset."""

from __future__ import annotations

import ast
import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Never

from railgraph.core.diagnostics import Code, Diagnostic
from railgraph.core.hints import Hint, Namespace
from railgraph.ir.flow import narrowing
from railgraph.ir.flow.blocks import (
    OUTPUT,
    Block,
    Branch,
    Call,
    Finish,
    Maybe,
    Next,
    Record,
    Site,
    code_of,
    edges,
)
from railgraph.ir.flow.effects import never_returns
from railgraph.ir.flow.expressions import Typer, element_of
from railgraph.ir.flow.facts import number_of
from railgraph.ir.flow.scopes import Scope
from railgraph.ir.flow.states import Known, State, joined
from railgraph.ir.flow.syntax import Spot, bindings, declared

_VISITS = 12  # after these, a type that still grows, as in `x = [x]`, is given up

Arrivals = Iterator[tuple[Block, State | None]]


class Inference:
    """After construction it has the types of each site's arguments, and of the flow's outputs."""

    def __init__(
        self, blocks: Sequence[Block], inputs: Mapping[str, Hint], names: Namespace
    ) -> None:
        self.arguments: dict[Site, State] = {}
        """By position, written as a number."""
        self.outputs: dict[str, Known] = {}
        self.problems: list[Diagnostic] = []
        self._names = names
        self._volatile = dict.fromkeys(_set_from_afar(blocks), Known())
        self._is_last_pass = False
        states = self._settle(blocks, {name: Known(hint, name) for name, hint in inputs.items()})
        self._is_last_pass = True
        for block in blocks:
            if block in states:
                list(self._through(block, states[block]))

    def _settle(self, blocks: Sequence[Block], first: State) -> dict[Block, State]:
        places = {block: place for place, block in enumerate(blocks)}
        states, pending, visits = {blocks[0]: first}, [0], Counter[Block]()
        while pending:
            block = blocks[heapq.heappop(pending)]
            visits[block] += 1
            for to, state in self._through(block, states[block]):
                before = states.get(to)
                met = joined([before, state])
                if met is None or met == before:
                    continue
                if before is not None and visits[to] > _VISITS:
                    grown = (k for k in met if k in before and met[k].hint != before[k].hint)
                    met |= {key: replace(met[key], hint=Any) for key in grown}
                states[to] = met
                if places[to] not in pending:
                    heapq.heappush(pending, places[to])
        return states

    def _report(self, scope: Scope, at: ast.expr, code: Code, message: str, hint: str) -> None:
        if self._is_last_pass:
            self.problems.append(Diagnostic.at(Spot.of(scope.file, at), code, message, hint))

    def _through(self, block: Block, given: State) -> Arrivals:
        typer = Typer(block.scope, self._names, self._report, self._volatile)
        state = {k: v for k, v in given.items() if k.partition(".")[0] not in block.fresh}
        for statement in block.code:
            if _may_raise(statement):
                yield from _to_handler(block, state)
            _run(statement, typer, state)
            match statement:
                case ast.Expr(ast.Call(func)) if never_returns(block.scope.static(func)):
                    return
        if isinstance(block.end, Branch | Next | Call):
            yield from _to_handler(block, state)
        yield from self._end(block, typer, state)

    def _end(self, block: Block, typer: Typer, state: State) -> Arrivals:
        match end := block.end:
            case Branch(pattern=None):
                yield from zip((end.yes, end.no), typer.split(end.test, state), strict=True)
            case Branch(pattern=ast.pattern() as pattern, subject=ast.expr() as subject):
                split = narrowing.by_pattern(typer.type_of(end.test, state), pattern, block.scope)
                typer.forget(subject, state, subject)
                yes, no = (typer.narrowed([end.test, subject], hint, state) for hint in split)
                for name in bindings([pattern]) if yes is not None else ():
                    is_whole = isinstance(pattern, ast.MatchAs) and name == pattern.name
                    typer.bind(name, Known(split[0] if is_whole else Any), yes or {})
                yield from ((end.yes, yes), (end.no, no))
            case Next(loop=loop):
                yield loop.body, {**state, loop.item: Known(element_of(state[loop.iterator].hint))}
                yield loop.done, state if _may_end(end, typer, state) else None
            case Call(site=site):
                given = (*end.call.args, *(keyword.value for keyword in end.call.keywords))
                taken = {str(place): typer.known(one, state) for place, one in enumerate(given)}
                if self._is_last_pass:
                    self.arguments[site] = joined([self.arguments.get(site), taken]) or {}
                typer.bind(end.result, Known(site.step.output, site.step.name), state)
                yield end.then, state
            case Maybe():
                yield end.usual, state
            case Record(value=value) | Finish(value=value):
                if self._is_last_pass:
                    name = end.name if isinstance(end, Record) else OUTPUT
                    self.outputs |= (
                        joined([self.outputs, {**self.outputs, name: state[value]}]) or {}
                    )
                yield from ((to, state) for to, _ in edges(block))
            case _:
                yield from ((to, state) for to, _ in edges(block))


def _may_end(end: Next, typer: Typer, state: State) -> bool:
    """Whether the loop may have run out of items, given the tests on the way here."""
    loop = end.loop
    if end.is_first:
        return not (loop.span.is_never_empty or typer.outcome(loop.over, state))
    if loop.span.last is None:
        return not loop.span.is_endless
    name, last = loop.span.last

    def value_of(node: ast.expr) -> Any:
        return last if getattr(node, "id", "") == name else typer.scope.static(node)

    tests = (block.end.test for block in loop.blocks if isinstance(block.end, Branch))
    found = ((typer.outcome(test, state), number_of(test, value_of)) for test in tests)
    return not any(None not in pair and pair[0] != bool(pair[1]) for pair in found)


def _run(statement: ast.stmt, typer: Typer, state: State) -> None:
    match statement:
        case ast.Assign():
            known = typer.known(statement.value, state)
            for target in statement.targets:
                typer.assign(target, known, state)
        case ast.AugAssign(target=target):
            hint = typer.type_of(ast.BinOp(target, statement.op, statement.value), state)
            typer.assign(target, Known(hint), state)
        case ast.Delete():
            typer.type_of(statement, state)
            for name in bindings([statement]):
                typer.bind(name, None, state)
        case ast.Expr() | ast.Raise():
            typer.type_of(statement, state)
        case _:
            for name in bindings([statement]):
                typer.bind(name, Known(), state)


def _may_raise(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign([ast.Name()], ast.Name() | ast.Constant() | ast.List([])):
            return False
    return not isinstance(statement, ast.Pass)


def _to_handler(block: Block, state: State) -> Arrivals:
    if block.handler is not None:
        yield block.handler.block, {**state, block.handler.caught: Known()}


def _set_from_afar(blocks: Sequence[Block]) -> Iterator[str]:
    """The variables that a closure sets, and the globals that the flow does."""
    for block in blocks:
        for node in code_of(block):
            inside = (part for part in ast.walk(node) if isinstance(part, ast.Nonlocal))
            names = declared(inside, ast.Nonlocal)
            names |= {name for name in bindings([node]) if block.scope.variable(name) is None}
            yield from (block.scope.variable(name) or name for name in names)


def final_type(known: Known | None) -> Hint:
    return Any if known is None or known.hint is Never else narrowing.widened(known.hint)
