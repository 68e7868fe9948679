"""The `Construct` that a spec becomes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from railgraph.core.diagnostics import Diagnostic
from railgraph.ir.resources import Resources
from railgraph.ir.steps import Input, Program
from railgraph.ir.verify import verify
from railgraph.pipeline.construct import Construct
from railgraph.pipeline.drafts import Draft
from railgraph.pipeline.parts import Home, Part
from railgraph.pipeline.spec.advice import reworded
from railgraph.pipeline.spec.connecting import Branch, SpecWiring
from railgraph.pipeline.spec.lookup import Outer
from railgraph.pipeline.spec.places import Place
from railgraph.pipeline.spec.typedefs import Types
from railgraph.pipeline.wiring import Wiring


@dataclass(slots=True)
class Layout:
    """The nodes of one pipeline, with its branches laid out in a row."""

    inputs: list[Input] | None
    outer: Outer
    parts: list[Part[Any]] = field(default_factory=list)
    branches: dict[str, Branch] = field(default_factory=dict)
    before: dict[str, str | None] = field(default_factory=dict)
    """For each arm of a branch, the node before the branch."""

    def previous(self, name: str) -> str | None:
        """The node before one that is about to be added."""
        return self.before.get(name, self.parts[-1].name if self.parts else None)


class SpecConstruct(Construct):
    """Making one raises nothing, so that the problems of nested pipelines come all at once."""

    def __init__(
        self,
        written: Mapping[str, Any],
        name: str,
        known: Types,
        layout: Layout,
        at: Place,
        home: Home,
        flaws: Sequence[Diagnostic] = (),
    ) -> None:
        Part.__init__(self, name, at, home)
        self.nodes = tuple(layout.parts)
        self._written = written
        self._known = known
        self._layout = layout
        self._flaws = flaws
        self._assembled = self._lower_nodes(None)

    def _previous(self, part: Part[Any], drafts: list[Draft]) -> str | None:
        if part.name not in self._layout.before:
            return super()._previous(part, drafts)
        return next((d.name for d in drafts if d.name == self._layout.before[part.name]), None)

    def _wiring(self, drafts: list[Draft]) -> Wiring:
        self._opens_unknown = any(draft.is_open for draft in drafts[:1])
        return SpecWiring(drafts, self._layout.inputs, self._layout.outer, self._layout.branches)

    def _lower_nodes(self, resources: Resources | None) -> tuple[Program, list[Diagnostic]]:
        program, found = super()._lower_nodes(resources)
        if resources is None and self._layout.inputs is not None and self._opens_unknown:
            found += verify(program)  # the first node cannot add inputs
        # What the verifier says of a flawed value, or of what holds it, follows from the flaw.
        flawed = {
            flaw.path[: end.start()]
            for flaw in self._flaws
            if flaw.code not in ("duplicate-key", "unknown-key")
            for end in re.finditer(r"[.\[]|$", flaw.path)
        }
        if self._flaws:
            flawed.add("")
        own = self._source.file
        fresh = [one for one in dict.fromkeys(found) if one.file != own or one.path not in flawed]
        if any(flaw.path.startswith("types.") for flaw in self._flaws):  # such a type is `Any`
            fresh = [one for one in fresh if not _names_a_type(one)]
        return program, [*self._flaws, *(reworded(d) if d.file == own else d for d in fresh)]


def _names_a_type(found: Diagnostic) -> bool:
    return found.code == "missing-output-type" and found.path.endswith(".outputs")
