"""Whether the iterations of a loop can run at once.

The *head* of an iteration is its code up to its last node call. Heads run in parallel, so they must
have no effects and see nothing that an iteration sets. The *tails* run in order, so they may add to
totals and containers, as long as no head can see those.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from railgraph.ir.flow.blocks import (
    Block,
    Call,
    Flow,
    Loop,
    Native,
    Next,
    Parallel,
    calls_in,
    code_of,
    edges,
    successors,
)
from railgraph.ir.flow.conduct import Conduct, arguments_of, conduct_of
from railgraph.ir.flow.effects import effects, late_closures, nested_in
from railgraph.ir.flow.liveness import liveness, read_by, set_by
from railgraph.ir.flow.ownership import follow, ownership
from railgraph.ir.flow.scopes import UNKNOWN, Fixed, Scope, Variable
from railgraph.ir.flow.syntax import bindings, loads, text_of
from railgraph.ir.steps import Nested, Script, Step, core_of


def plan_loops(flow: Flow) -> None:
    ends = (block.end for block in flow.blocks)
    loops = [end.loop for end in ends if isinstance(end, Next) and end.is_first]
    if loops := [loop for loop in loops if calls_in(loop.blocks) and not loop.plan]:
        planner = _Planner(flow)
        for loop in loops:
            loop.plan = planner.plan(loop)


class _Planner:
    def __init__(self, flow: Flow) -> None:
        self._meanings, self._owned = flow.meanings, ownership(flow.blocks)
        self._conducts = {call.site: _conducts_at(call) for call in calls_in(flow.blocks)}
        self._read = {place for one in flow.functions for place in conduct_of(one).reads}
        nodes = (conduct for found in self._conducts.values() for _, conduct in found)
        self._depended_on = {place for conduct in nodes for place in conduct.depends_on}

    def plan(self, loop: Loop) -> Parallel | str:
        """How to run the iterations at once, or the reason why not."""
        inside = {*loop.blocks, loop.again}
        if any(to not in inside for block in loop.blocks for to, _ in edges(block)):
            return "it can end early, with `break` or `return`"
        if reason := self._about_nodes(loop):
            return reason
        head = _head(loop)
        code = [(block, node) for block in loop.blocks for node in code_of(block)]
        private = {loop.item}.union(*(_written(block) for block in head))
        written = private.union(*(_written(block) for block in loop.blocks))
        shared = liveness([block for block in loop.blocks if block in head])[loop.body]
        shared -= {loop.item, loop.body.handling}
        if carried := sorted(shared & written):
            return f"{self._named(carried[0])} is carried from one iteration to the next"
        gathered = {
            variable
            for variable in shared
            if (kind := self._owned[loop.body].get(variable))
            and all(_only_adds(node, variable, kind, block.scope) for block, node in code)
        }
        looked_at = (read_by(n, b.scope) for b, n in code if b in head and not _is_look_up(n))
        shared &= gathered.union(*looked_at)
        summed, nested = set[Variable](), set[Variable]()
        if reason := self._about_code(loop, head, private, shared - gathered, summed, nested):
            return reason
        calls = calls_in(loop.blocks)
        parts = (part for _, node in code for part in ast.walk(node))
        methods = {getattr(part.func, "attr", "") for part in parts if isinstance(part, ast.Call)}
        methods.update(*(c.methods for call in calls for _, c in self._conducts[call.site]))
        given = (
            block.scope.static(one)
            for block in loop.blocks
            for call in calls_in([block])
            for one in (*call.call.args, *(keyword.value for keyword in call.call.keywords))
        )
        return Parallel(
            head=frozenset(head),
            private=frozenset(private),
            gathered=frozenset(gathered),
            shared=frozenset(shared),
            summed=frozenset(summed),
            nested=frozenset(nested),
            outside=frozenset(held for held, _ in self._read | self._depended_on),
            methods=frozenset(methods),
            passed=[one for one in given if one is not UNKNOWN],
        )

    def _about_nodes(self, loop: Loop) -> str | None:
        for call in calls_in(loop.blocks):
            site = call.site
            if site.step.effect == "write":
                return f"`{site.step.name}` acts, so its calls keep their order"
            for name, conduct in self._conducts[site]:
                changed = conduct.changed_parameters if site.names is None else set()
                resources = {read.name for read in site.step.reads if read.origin == "context"}
                if changed := changed - (resources - conduct.deciding_parameters):
                    return f"`{name}` changes its argument `{min(changed)}`"
                for place, text in conduct.changes.items():
                    if place in self._read:
                        return f"`{name}` changes `{text}`, which the method reads"
                    if place in self._depended_on:
                        return f"`{name}` changes `{text}`, on which an output may depend"
        return None

    def _about_code(
        self,
        loop: Loop,
        head: set[Block],
        private: set[Variable],
        watched: set[Variable],
        summed: set[Variable],
        nested: set[Variable],
    ) -> str | None:
        """It adds to `summed` and `nested` what has to be checked when the loop runs."""
        for block in loop.blocks:
            scope, mine = block.scope, dict(self._owned[block])
            for node in code_of(block):
                if outer := [name for name in bindings([node]) if not scope.variable(name)]:
                    return f"it sets `{outer[0]}`, which is no local variable"
                if block in head and late_closures(node, scope):
                    return "it makes a function or a generator before a call"
                for part, name in effects(node, scope):
                    variable = scope.variable(name or nested_in(part) or "")
                    if variable is None or (name is None and variable in private):
                        return f"`{self._shown(part)}` may affect a later iteration"
                    if variable in watched:
                        return f"it changes {self._named(variable)}, and uses it before a call"
                    if variable not in mine:
                        if variable in private or not (name and isinstance(part, ast.AugAssign)):
                            return f"it changes {self._named(variable)}, which may be shared"
                        summed.add(variable)
                    elif name is None:
                        nested.add(variable)
                follow(node, scope, mine)
        return None

    def _named(self, variable: Variable) -> str:
        return self._meanings.get(variable) or f"`{variable.partition('@')[0]}`"

    def _shown(self, part: ast.AST) -> str:
        if isinstance(part, ast.Call) and isinstance(part.func, Fixed):
            return "with"
        text = f"{text_of(part.func)}()" if isinstance(part, ast.Call) else text_of(part)
        return re.sub(r"%\d+", lambda found: self._named(found[0]).strip("`"), text)


def _is_look_up(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Call(Fixed(), [ast.Name(), ast.Constant(str())])):
            return True
    return False


def _only_adds(node: ast.AST, variable: Variable, kind: type, scope: Scope) -> bool:
    uses = {name for name in loads(node) if scope.variable(name.id) == variable}
    match node:
        case ast.Assign([ast.Subscript(holder)]) if kind is dict:
            return uses <= {holder}
        case _ if kind is dict:
            pass
        case ast.Expr(ast.Call(ast.Attribute(holder, "append" | "extend"))):
            return uses <= {holder}
        case ast.Expr(ast.Call(Fixed(), [holder, ast.Constant("append" | "extend")])):
            return uses <= {holder}
    return not uses


def _head(loop: Loop) -> set[Block]:
    head = {block for block in loop.blocks if calls_in([block])}
    while more := {b for b in loop.blocks if b not in head and head.intersection(successors(b))}:
        head |= more
    whole = (block.end.blocks for block in head if isinstance(block.end, Native))
    return head.union(*whole) & set(loop.blocks)


def _written(block: Block) -> set[Variable]:
    found = {*block.fresh, *(variable for _, variable in edges(block) if variable)}
    found |= {block.handler.caught} if block.handler else set()
    return found.union(*(set_by(node, block.scope) for node in code_of(block)))


def _conducts_at(call: Call) -> list[tuple[str, Conduct]]:
    step = call.site.step
    if call.site.names is not None or not isinstance(step.body, Script):
        return [*_conducts(step)]
    given = arguments_of(step.body.call, call.call)
    return [(step.name, conduct_of(step.body.call, given and dict.fromkeys(given, UNKNOWN)))]


def _conducts(step: Step) -> Iterator[tuple[str, Conduct]]:
    if isinstance(core := core_of(step.body), Script):
        yield step.name, conduct_of(core.call)
    for inner in core.program.steps if isinstance(core, Nested) else ():
        yield from _conducts(inner)
