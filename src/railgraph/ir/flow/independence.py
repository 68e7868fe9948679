"""Whether the iterations of a loop can run at once.

The *head* of an iteration is its code up to its last node call. Heads run in parallel, so they must
have no effects and see nothing that an iteration sets. The *tails* run in order, so they may add to
totals and containers, as long as no head can see those.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence

from railgraph.ir.flow.blocks import (
    Block,
    Loop,
    Native,
    Parallel,
    calls_in,
    code_of,
    edges,
    successors,
)
from railgraph.ir.flow.effects import CHANGES, effects, is_fresh, late_closures
from railgraph.ir.flow.liveness import liveness, read_by, set_by
from railgraph.ir.flow.scopes import UNKNOWN, Fixed, Scope, Variable
from railgraph.ir.flow.scripts import Conduct, conduct_of
from railgraph.ir.flow.syntax import bindings, loads, text_of
from railgraph.ir.steps import Nested, Script, Step, core_of

Owned = dict[Block, dict[Variable, bool]]
"""As each block starts: the variables whose value nothing else refers to, and which are lists."""


def plan_for(loop: Loop, owned: Owned, meanings: Mapping[Variable, str]) -> Parallel | str:
    """How to run the iterations at once, or the reason why not."""

    def named(variable: Variable) -> str:
        return meanings.get(variable) or f"`{variable.partition('@')[0]}`"

    inside = {*loop.blocks, loop.again}
    if any(to not in inside for block in loop.blocks for to, _ in edges(block)):
        return "it can end early, with `break` or `return`"
    if reason := _about_nodes(loop):
        return reason
    head = _head(loop)
    code = [(block, node) for block in loop.blocks for node in code_of(block)]
    private = {loop.item}.union(*(_written(block) for block in head))
    written = private.union(*(_written(block) for block in loop.blocks))
    shared = liveness([block for block in loop.blocks if block in head])[loop.body] - {loop.item}
    shared -= {loop.body.handling}
    if carried := sorted(shared & written):
        return f"{named(carried[0])} is carried from one iteration to the next"
    gathered = {
        variable
        for variable in shared
        if owned[loop.body].get(variable)
        and all(_only_adds(node, variable, block.scope) for block, node in code)
    }
    looked_at = (read_by(n, b.scope) for b, n in code if b in head and not _is_look_up(n))
    shared &= gathered.union(*looked_at)
    summed = set()
    for block in loop.blocks:
        scope, mine = block.scope, dict(owned[block])
        for node in code_of(block):
            if outer := [name for name in bindings([node]) if not scope.variable(name)]:
                return f"it sets `{outer[0]}`, which is no local variable"
            if block in head and late_closures(node, scope):
                return "it makes a function or a generator before a call"
            for part, name in effects(node, scope):
                variable = scope.variable(name or "")
                if variable is None:
                    return f"`{_shown(part)}` may affect a later iteration"
                if variable in shared - gathered:
                    return f"{named(variable)} is changed by one iteration and read by the next"
                if variable not in mine:
                    if variable in private or not isinstance(part, ast.AugAssign):
                        return f"it changes {named(variable)}, which other code may refer to"
                    summed.add(variable)
            _follow(node, scope, mine)
    return Parallel(*map(frozenset, (head, private, gathered, shared, summed)))  # type: ignore[arg-type]


def ownership(blocks: Sequence[Block]) -> Owned:
    owned: Owned = {blocks[0]: {}}
    pending = [blocks[0]]
    while pending:
        block = pending.pop()
        mine = dict(owned[block])
        throughout = dict(mine)
        for node in code_of(block):
            _follow(node, block.scope, mine)
            throughout = _common(throughout, mine)
        arrivals = [(to, {k: v for k, v in mine.items() if k != one}) for to, one in edges(block)]
        arrivals += [(block.handler.block, throughout)] if block.handler else []
        for to, state in arrivals:
            met = _common(owned.get(to, state), state)
            if owned.get(to) != met:
                owned[to] = met
                pending.append(to)
    # A closure can reach a variable whenever it is given a value.
    captured = {
        variable
        for block in blocks
        for node in code_of(block)
        for closure in late_closures(node, block.scope)
        for variable in read_by(closure, block.scope)
    }
    return {b: {k: v for k, v in mine.items() if k not in captured} for b, mine in owned.items()}


def _common(one: dict[Variable, bool], other: dict[Variable, bool]) -> dict[Variable, bool]:
    return {name: is_list and other[name] for name, is_list in one.items() if name in other}


def _follow(node: ast.AST, scope: Scope, mine: dict[Variable, bool]) -> None:
    """Bring `mine` up to date with a statement."""
    kept = set(_harmless_uses(node, scope))
    lost = {scope.variable(name.id) for name in loads(node) if name not in kept}
    for variable in lost | (set() if isinstance(node, ast.AugAssign) else set_by(node, scope)):
        mine.pop(variable or "", None)
    pairs: list[tuple[ast.expr, ast.expr]] = []
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            pairs = list(zip(targets, values, strict=True))
        case ast.Assign([target], value):
            pairs = [(target, value)]
    for target, value in pairs:
        if isinstance(target, ast.Name) and is_fresh(value, scope):
            mine[scope.variable(target.id) or ""] = isinstance(value, ast.List | ast.ListComp)


def _harmless_uses(node: ast.AST, scope: Scope) -> Iterator[ast.AST]:
    """The expressions whose value is looked at or changed, but not handed on."""
    if isinstance(node, ast.Name):  # a test
        yield node
    for part in ast.walk(node):
        match part:
            case ast.Call(func=ast.Attribute(value=holder, attr=method)):
                if method in CHANGES or method in ("get", "count", "index"):
                    yield holder
            case ast.Call(func=Fixed(), args=[holder, ast.Constant()]):  # looks a method up
                yield holder
            case ast.Call(args=[holder]) if scope.static(part.func) is len:
                yield holder
            case ast.Subscript(value=holder) | ast.AugAssign(target=holder):
                yield holder
            case ast.Compare():
                yield from (part.left, *part.comparators)


def _is_look_up(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Call(Fixed(), [ast.Name(), ast.Constant(str())])):
            return True
    return False


def _only_adds(node: ast.AST, variable: Variable, scope: Scope) -> bool:
    uses = {name for name in loads(node) if scope.variable(name.id) == variable}
    match node:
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


def _about_nodes(loop: Loop) -> str | None:
    code = [(node, block.scope) for block in loop.blocks for node in code_of(block)]
    outer = {
        getattr(part, "attr", None) or getattr(part, "id", None)
        for node, scope in [*code, (loop.over, loop.body.scope)]
        for part in ast.walk(node)
        if isinstance(part, ast.Name | ast.Attribute) and scope.static(part) is not UNKNOWN
    }
    conducts: list[tuple[str, Conduct]] = []
    for site in (call.site for call in calls_in(loop.blocks)):
        if site.step.effect == "write":
            return f"`{site.step.name}` acts, so its calls keep their order"
        conducts += _conducts(site.step)
        if site.names is None and (changed := conducts[-1][1].changed_parameters):
            return f"`{site.step.name}` changes its argument `{min(changed)}`"
    depended_on = {name for _, conduct in conducts for name in conduct.depends_on}
    for name, conduct in conducts:
        if seen := conduct.changes & outer:
            return f"`{name}` changes `{min(seen)}`, which the loop reads"
        if seen := conduct.changes & depended_on:
            return f"`{name}` changes `{min(seen)}`, on which a later output may depend"
    return None


def _conducts(step: Step) -> Iterator[tuple[str, Conduct]]:
    if isinstance(core := core_of(step.body), Script):
        yield step.name, conduct_of(core.call)
    for inner in core.program.steps if isinstance(core, Nested) else ():
        yield from _conducts(inner)


def _shown(part: ast.AST) -> str:
    match part:
        case ast.Call(func=Fixed()):
            return "with"
        case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr=method)) if name[0] == "%":
            return f".{method}()"
        case ast.Call():
            return f"{text_of(part.func, 40)}()"
    return text_of(part, 40)
