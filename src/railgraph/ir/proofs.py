"""What can be proved of a machine's paths. Every edge is taken to be open, whatever its guard."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Mapping

from railgraph.core.diagnostics import Diagnostic
from railgraph.core.source import Source
from railgraph.ir.machines import END, Machine, shown


def check_paths(machine: Machine) -> Iterator[Diagnostic]:
    stages = machine.stages
    reached = _search(_onward(machine), machine.entry)
    back = collections.defaultdict(list)
    for name, stage in stages.items():
        # A node with no way out is reported itself, and not all those that lead to it.
        for target in stage.transitions or [END]:
            back[target].append(name)
    ending = _search(back, END)
    for name, stage in stages.items():
        if name not in reached:
            message = f"no path leads from `{machine.entry}` to `{name}`"
            hint = "add an edge or a route to it, or remove it."
            yield Diagnostic.at(stage.source, "unreachable-node", message, hint)
        if not stage.transitions:
            hint = f"add Edge({name!r}, END), or an edge to the node that follows it."
            yield Diagnostic.at(stage.source, "dead-end", f"no edge leaves `{name}`", hint)
        elif name not in ending:
            hint = "give its cycle an edge that leads out."
            message = f"no path leads from `{name}` to END"
            yield Diagnostic.at(stage.source, "dead-end", message, hint)


def prove_passes(machine: Machine, through: str, target: str, at: Source) -> Iterator[Diagnostic]:
    came_from = _search(_onward(machine) | {through: ()}, machine.entry)
    if target in came_from:
        message = f"a path reaches `{shown(target)}` without passing `{through}`"
        hint = f"lead one of its edges through `{through}`."
        yield Diagnostic.at(at, "broken-proof", f"{message}: {_path(came_from, target)}", hint)


def prove_unwritten(machine: Machine, field: str, at: Source) -> Iterator[Diagnostic]:
    came_from = _search(_onward(machine), machine.entry)
    for name, stage in machine.stages.items():
        if stage.asks_model and field in stage.writes and name in came_from:
            message = f"`{name}` asks a model and writes `{field}`: {_path(came_from, name)}"
            hint = f"have it write another field, from which a Handler sets `{field}`."
            yield Diagnostic.at(at, "broken-proof", message, hint)


def _onward(machine: Machine) -> dict[str, Iterable[str]]:
    return {name: stage.transitions for name, stage in machine.stages.items()}


def _search(arrows: Mapping[str, Iterable[str]], start: str) -> dict[str, str | None]:
    """All that can be reached, each with the node before it on a shortest path."""
    came_from: dict[str, str | None] = {start: None}
    pending = collections.deque([start])
    while pending:
        for target in arrows.get(name := pending.popleft(), ()):
            if target not in came_from:
                came_from[target] = name
                pending.append(target)
    return came_from


def _path(came_from: Mapping[str, str | None], last: str) -> str:
    path = [last]
    while (before := came_from[path[-1]]) is not None:
        path.append(before)
    return " -> ".join(map(shown, reversed(path)))
