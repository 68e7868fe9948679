"""What a machine allows: its edges, its axioms, and what is to be proved of its paths."""

from __future__ import annotations

import sys

from railgraph.core.contracts import brief
from railgraph.core.errors import ConfigError
from railgraph.core.source import Source
from railgraph.machine.nodes import Named, name_of, names_in
from railgraph.machine.routers import Predicate


class Edge:
    """A permitted move. `guard` and `approval` see the state with the step's writes in it."""

    def __init__(
        self,
        source: Named,
        target: Named,
        *,
        guard: Predicate | None = None,
        approval: bool | Predicate = False,
    ) -> None:
        self.source = name_of(source, "an edge's source")
        self.target = name_of(target, "an edge's target")
        self.guard, self.approval = guard, approval
        self._source = Source.of_frame(sys._getframe(1))


class Axiom:
    """What must hold of the initial state, and after every step."""

    def __init__(self, name: str, holds: Predicate) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ConfigError(f"an Axiom takes a name and then a function, not {brief(name)}")
        self.name, self.holds = name, holds
        self._source = Source.of_frame(sys._getframe(1))


class MustPass:
    """Claims that every path to `before` passes `node`."""

    def __init__(self, node: Named, *, before: Named) -> None:
        self.node, self.before = name_of(node, "what must be passed"), name_of(before, "before=")
        self._source = Source.of_frame(sys._getframe(1))


class NoModelWrites:
    """Claims that no node that asks a model writes any of these fields."""

    def __init__(self, field: str, *more: str) -> None:
        self.fields = names_in((field, *more), "NoModelWrites: field")
        self._source = Source.of_frame(sys._getframe(1))
