"""The graph of a flow: the places where it stops, and which of them can follow which."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping

from railgraph.ir.flow.blocks import (
    ENTRY,
    OUTPUT,
    Block,
    Branch,
    Call,
    Finish,
    Flow,
    Jump,
    Loop,
    Next,
    Parallel,
    calls_in,
    code_of,
    edges,
)

Conditions = tuple[str, ...]
Ways = list[Conditions]
START = ""
RAISED = "on error"

_MOST_WAYS = 4


def stop_at(block: Block) -> str | None:
    """The graph node that takes over at the end of this block, if one does."""
    match block.end:
        case Call(site=site):
            return site.label
        case Next(loop=loop, is_first=True) if isinstance(loop.plan, Parallel):
            return "+".join(dict.fromkeys(call.site.label for call in calls_in(loop.blocks)))
        case Finish():
            return OUTPUT
    return None


def routes(flow: Flow) -> dict[str, dict[str, str]]:
    """For `START` and each graph node, the nodes that can be next and the condition for each."""
    # One that can only raise still needs a way on, for a failure that is held back.
    found = {name: ways or {OUTPUT: ""} for name, ways in routes_in(flow).items()}
    found[OUTPUT] = {}
    first = found.pop(ENTRY) if _is_idle(flow.blocks[0]) else {ENTRY: ""}
    return {START: first, **found}


def routes_in(code: Flow | Loop, *, to_draw: bool = False) -> dict[str, dict[str, str]]:
    """The ways on from `ENTRY` and from each stop. In a loop, `OUTPUT` ends the iteration.

    With `to_draw`, the way of an exception says so, and reading or setting a variable raises none.
    """
    first = code.body if isinstance(code, Loop) else code.blocks[0]
    raised: Conditions = (RAISED,) if to_draw else ()
    starts: dict[str, list[tuple[Block, Conditions]]] = {ENTRY: [(first, ())]}
    for name, block in stops_in(code.blocks):
        starts.setdefault(name, []).extend(_after(block, raised))
    own = set(code.blocks)
    raising = {one: raised for one in own if not (to_draw and _is_plain(one))}
    return {name: _labelled(_stops(begun, own, raising)) for name, begun in starts.items()}


def stops_in(blocks: Iterable[Block]) -> Iterator[tuple[str, Block]]:
    """Those within a parallel loop are left out."""
    inside: set[Block] = set()
    for block in blocks:
        if block not in inside and (name := stop_at(block)):
            yield name, block
            inside.update(block.end.loop.blocks if isinstance(block.end, Next) else ())


def _is_idle(block: Block) -> bool:
    """Whether the code before the first call is not worth a graph node of its own."""
    while isinstance(block.end, Jump) and not block.code:
        block = block.end.to
    parts = (part for node in code_of(block) for part in ast.walk(node))
    plain = not any(isinstance(part, ast.Call | ast.Await | ast.stmt) for part in parts)
    return plain and isinstance(block.end, Call) and block.handler is None


def _is_plain(block: Block) -> bool:
    plain = ast.Name | ast.Constant | ast.keyword | ast.Assign | ast.expr_context
    parts = (part for node in code_of(block) for part in ast.walk(node))
    return isinstance(block.end, Jump | Call) and all(isinstance(part, plain) for part in parts)


def _after(stop: Block, raised: Conditions) -> Iterator[tuple[Block, Conditions]]:
    within = [stop]
    if isinstance(stop.end, Next):
        within += stop.end.loop.blocks
        yield stop.end.loop.done, ()
    elif isinstance(stop.end, Call):
        yield stop.end.then, ()
    for block in within:
        if block.handler and block.handler.block not in within:
            yield block.handler.block, raised


def _stops(
    starts: Iterable[tuple[Block, Conditions]], own: set[Block], raising: Mapping[Block, Conditions]
) -> dict[str, Ways]:
    """The next stops, each with the conditions of the ways to it."""
    known: dict[Block, Ways] = {}
    found: dict[str, Ways] = {}
    pending = list(starts)[::-1]
    while pending:
        block, conditions = pending.pop()
        if (ways := _with(known.get(block, []), conditions)) is known.get(block):
            continue
        known[block], conditions = ways, ways[-1]
        if block.handler and block in raising and block.handler.block in own:
            pending.append((block.handler.block, (*conditions, *raising[block])))
        if name := stop_at(block) if block in own else OUTPUT:
            found[name] = _with(found.get(name, []), conditions)
            continue
        labels = ("", "")
        if isinstance(block.end, Branch):
            labels = block.end.labels
        elif isinstance(block.end, Next) and calls_in(block.end.loop.blocks):
            labels = (block.end.loop.text, "no item left")
        for (to, _), label in reversed(list(zip(edges(block), labels, strict=False))):
            pending.append((to, (*conditions, label) if label else conditions))
    return found


def _with(ways: Ways, conditions: Conditions) -> Ways:
    """The same list, if it covers these conditions already. Too many ways become one."""
    if any(set(way) <= set(conditions) for way in ways):
        return ways
    ways = [*(way for way in ways if not set(conditions) <= set(way)), conditions]
    return ways if len(ways) <= _MOST_WAYS else [_common(ways)]


def _common(ways: Ways) -> Conditions:
    return tuple(one for one in dict.fromkeys(ways[0]) if all(one in way for way in ways))


def _labelled(stops: dict[str, Ways]) -> dict[str, str]:
    if len(stops) == 1:
        [(name, ways)] = stops.items()
        either_way = f"whether or not {ways[0][0]}" if len(ways) > 1 else ""
        return {name: ", ".join(_common(ways)) or either_way}
    everywhere = set(_common([way for ways in stops.values() for way in ways] or [()]))
    labels = {name: _label(ways, everywhere) for name, ways in stops.items()}
    taken = list(labels.values())
    return {
        name: label if taken.count(label) == 1 else f"{label} (to {name})"
        for name, label in labels.items()
    }


def _label(ways: Ways, everywhere: set[str]) -> str:
    def text(conditions: Conditions) -> str:
        return ", ".join(one for one in dict.fromkeys(conditions) if one not in everywhere)

    each = [text(way) for way in ways]
    return text(_common(ways)) or ("; or ".join(each) if all(each) else "otherwise")
