"""The nodes and edges that `build_topology` draws."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from railgraph.core.contracts import brief
from railgraph.core.errors import ConfigError
from railgraph.core.names import suggest
from railgraph.core.source import Source
from railgraph.ir.agents import END, START, BuiltIn, Role
from railgraph.tools.declaring import name_of


@dataclass(frozen=True, slots=True)
class Drawn:
    """`work` is a function, an agent or a pipeline, unless the node is built in."""

    name: str
    work: object
    source: Source
    built_in: BuiltIn | None = None
    role: Role = "front"


@dataclass(slots=True)
class Way:
    """An edge, or with `targets` a branch. A built-in node's branch has no `choose`."""

    starts: tuple[str, ...]
    targets: dict[Any, str] | None
    source: Source
    choose: Callable[..., Any] | None = None
    is_edge: bool = False


@dataclass(slots=True)
class Topology:
    front: Sequence[object]
    back: Sequence[object]
    nodes: list[Drawn] = field(default_factory=list)
    ways: list[Way] = field(default_factory=list)

    @property
    def is_talking(self) -> bool:
        return any(one.built_in == "reasoning" for one in self.nodes)

    def chain(self, names: Sequence[str], at: Source) -> None:
        pairs = itertools.pairwise(names)
        self.ways += [Way((start,), {end: end}, at, is_edge=True) for start, end in pairs]


DRAWING: ContextVar[Topology | None] = ContextVar("railgraph_topology", default=None)
"""It is no attribute of the agent, so compiling leaves the agent as it was."""


class Drawing:
    """What `build_topology` calls. The methods mean what those of a `StateGraph` do."""

    def add_node(self, node: str | object, action: object = None) -> None:
        """`action` is a function of the state, a compiled agent, or a pipeline."""
        name, work = (node, action) if isinstance(node, str) else (name_of(node), node)
        self._drawing().nodes.append(Drawn(name, work, _caller()))

    def add_edge(self, start_key: str | Sequence[str], end_key: str) -> None:
        starts = (start_key,) if isinstance(start_key, str) else tuple(start_key)
        self._drawing().ways.append(Way(starts, {end_key: end_key}, _caller(), is_edge=True))

    def add_conditional_edges(
        self,
        source: str,
        path: Callable[..., Any],
        path_map: Mapping[Hashable, str] | Sequence[str] | None = None,
    ) -> None:
        if not callable(path):
            raise ConfigError(f"a branch needs a function of the state, not {brief(path)}")
        named = {name: name for name in path_map} if isinstance(path_map, Sequence) else path_map
        targets: Any = None if named is None else dict(named)
        self._drawing().ways.append(Way((source,), targets, _caller(), path))

    def set_entry_point(self, key: str) -> None:
        self._drawing().chain([START, key], _caller())

    def set_finish_point(self, key: str) -> None:
        self._drawing().chain([key, END], _caller())

    def insert_node(self, name: str, action: object, *, before: str) -> None:
        """Add a node that everything which led to `before` now passes through."""
        drawing, at = self._drawing(), _caller()
        known = [*(one.name for one in drawing.nodes), END]
        if before not in known:
            hint = suggest(before, known, "the nodes so far are")
            raise ConfigError(f"there is no node `{before}` to put `{name}` before: {hint}")
        for way in drawing.ways:
            targets = way.targets or {one: one for one in known}
            way.targets = {key: name if to == before else to for key, to in targets.items()}
        drawing.nodes.append(Drawn(name, action, at))
        drawing.chain([name, before], at)

    def _drawing(self) -> Topology:
        if (drawing := DRAWING.get()) is None:
            raise ConfigError(
                "nodes and edges are added in `build_topology`, which compiling calls"
            )
        return drawing


def _caller() -> Source:
    return Source.of_frame(sys._getframe(2))
