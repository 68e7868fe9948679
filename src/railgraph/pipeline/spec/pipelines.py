"""The `Construct` that a spec becomes."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from railgraph.core.diagnostics import Diagnostic
from railgraph.ir.resources import Resources
from railgraph.ir.steps import Input, Program
from railgraph.pipeline.construct import Construct
from railgraph.pipeline.drafts import Draft
from railgraph.pipeline.parts import Home, Part
from railgraph.pipeline.spec.connecting import Branch, SpecWiring
from railgraph.pipeline.spec.places import Place
from railgraph.pipeline.spec.typedefs import Types
from railgraph.pipeline.wiring import Wiring

# The verifier's advice is for Python, which the author of a spec cannot write.
_REWORDED = (
    (r"write Annotated\[.*, FromInput\]", "declare it under the pipeline's `inputs`"),
    (r"a return annotation or |; `@node` takes `name=` too", ""),
    (r" The other is at \S*:0\.", ""),
    (r"annotate it as (`.*?`), or change what it is given", r"give it another input, or take \1"),
    (r"annotate it as `.* \| None`, and deal with `None`", "use `then` and `else` to get a value"),
    (r"Add a parameter, or (list it|drop)", lambda found: found[1].capitalize()),
    (r"`(\w+)=`", r"`\1`"),
    (r"`(\w+)=(?=[^=])", r"`\1: "),
)


@dataclass(slots=True)
class Layout:
    """The nodes of one pipeline, with its branches laid out in a row."""

    inputs: list[Input] | None
    parts: list[Part[Any]] = field(default_factory=list)
    branches: dict[str, Branch] = field(default_factory=dict)
    before: dict[str, str | None] = field(default_factory=dict)
    """For each arm of a branch, the node before the branch."""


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
        return SpecWiring(drafts, self._layout.inputs, self._layout.branches)

    def _lower_nodes(self, resources: Resources | None) -> tuple[Program, list[Diagnostic]]:
        program, found = super()._lower_nodes(resources)
        # What the verifier says of a flawed value, or of what holds it, follows from the flaw.
        flawed = {
            flaw.path[: end.start()]
            for flaw in self._flaws
            if flaw.code != "duplicate-key"
            for end in re.finditer(r"[.\[]|$", flaw.path)
        }
        if self._flaws:
            flawed.add("")
        own = self._source.file
        fresh = [one for one in found if one.file != own or one.path not in flawed]
        return program, [*self._flaws, *(_reworded(d) if d.file == own else d for d in fresh)]


def _reworded(found: Diagnostic) -> Diagnostic:
    message, hint = found.message, found.hint
    for pattern, words in _REWORDED:
        message, hint = re.sub(pattern, words, message), re.sub(pattern, words, hint)
    return replace(found, message=message, hint=hint)
