"""Checks a topology: every name in it is a node, and every node can be reached."""

from __future__ import annotations

from collections import Counter

from railgraph.agents.methods import code_in
from railgraph.agents.topology import Topology
from railgraph.core import hints
from railgraph.core.names import suggest
from railgraph.core.source import Source
from railgraph.ir.agents import END, START, Branch
from railgraph.ir.order import upstream
from railgraph.ir.steps import flaw_in_name
from railgraph.pipeline.scope import Scope

Edges = tuple[tuple[tuple[str, ...], str], ...]


def wired(topology: Topology, scope: Scope, at: Source) -> tuple[Edges, tuple[Branch, ...]]:
    names, lead = _well_named(topology, scope), f"`{scope.node}`"
    onward: dict[str, list[str]] = {name: [] for name in (START, *names, END)}
    edges, branches = [], []
    for way in topology.ways:
        targets = way.targets or {name: name for name in (*names, END)}
        unknown = [name for name in way.starts if name not in (START, *names)]
        unknown += [name for name in targets.values() if name not in (*names, END)]
        if unknown:
            message = f"an edge of {lead} has `{unknown[0]}` at one end, which is no node there"
            hint = suggest(str(unknown[0]), names, "the nodes are")
            scope.report(way.source, "unknown-key", message, hint)
            continue
        for start in way.starts:
            onward[start] += targets.values()
        if way.is_edge:
            edges += [(way.starts, end) for end in targets.values()]
        else:
            name = getattr(way.choose, "__name__", "branch")
            choose = way.choose and code_in(scope, name, way.choose, way.source)
            branches.append(Branch(way.starts[0], choose, targets))
    if not names:
        scope.report(at, "empty-pipeline", f"{lead} has no nodes", "write its `build_topology`.")
    elif not scope.problems:
        _check_reached(topology, upstream(onward, START), scope)
    return tuple(edges), tuple(branches)


def _well_named(topology: Topology, scope: Scope) -> list[str]:
    seen = Counter[str]()
    for node in topology.nodes:
        seen[node.name] += 1
        if flaw := flaw_in_name(node.name):
            scope.report(node.source, "bad-name", flaw, "use letters, digits, `_` and `-`.")
        elif seen[node.name] == 2:
            message = f"two nodes or stages of `{scope.node}` are called `{node.name}`"
            scope.report(node.source, "duplicate-name", message, "rename one.")
    return list(seen)


def _check_reached(topology: Topology, reached: set[str], scope: Scope) -> None:
    """A node that gives a `Command` may lead anywhere."""
    for node in (one for one in topology.nodes if one.name in reached and callable(one.work)):
        function = hints.innermost(node.work)
        code = getattr(function, "__code__", None)
        gives = hints.annotations_of(function).get("return")
        if "Command" in str(gives) or (code and "Command" in (*code.co_names, *code.co_freevars)):
            return
    for node in (one for one in topology.nodes if one.name not in reached):
        message = (
            f"no edge leads to the node `{node.name}` of `{scope.node}`, so it would never run"
        )
        hint = "add one, or write insert_node(name, action, before=...)."
        scope.report(node.source, "unreachable-node", message, hint)
