"""What the lowering of one node, edge or axiom looks things up in."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from railgraph.core import hints
from railgraph.core.hints import Hint
from railgraph.core.names import suggest
from railgraph.core.source import Source
from railgraph.ir.machines import END, Test, name_of, shown
from railgraph.pipeline.scope import Scope


@dataclass(frozen=True, slots=True)
class Context:
    scope: Scope
    state: type
    fields: Mapping[str, Hint]
    nodes: Collection[str]

    def known_fields(self, names: Iterable[str], verb: str, at: Source) -> tuple[str, ...]:
        """Those that the state has. The others are reported."""
        for name in (name for name in names if name not in self.fields):
            message = f"{verb} `{name}`, which is no field of `{self.state.__name__}`"
            hint = suggest(name, self.fields, "its fields are")
            self.scope.report(at, "unknown-field", message, hint)
        return tuple(name for name in names if name in self.fields)

    def is_node(self, name: str, verb: str, at: Source, *, may_end: bool = True) -> bool:
        if name in self.nodes or (may_end and name == END):
            return True
        hint = suggest(name, self.nodes, "the nodes are")
        if may_end and name.upper() == "END":
            hint = "to end the run, import END from railgraph.machine."
        self.scope.report(at, "unknown-node", f"{verb} `{shown(name)}`, which is no node", hint)
        return False

    def test(self, given: object, at: Source) -> Test:
        """A rule, a guard or an axiom. One that is not known yet holds of nothing."""
        found = self.scope.callable(given, at, "bad-condition")
        if found is None:
            return functools.partial(_unknown)  # two such guards are not the same one
        try:
            hints.signature(found).bind(None)
        except ValueError:  # a builtin that has no signature
            pass
        except TypeError as error:
            message = f"`{name_of(found)}` is called with the state alone: {error}"
            hint = "give it one parameter, and defaults for any others."
            self.scope.report(at, "bad-condition", message, hint)
        return found


def _unknown(state: object) -> bool:
    raise LookupError("the function was not found")
