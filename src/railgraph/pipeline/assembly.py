"""From a part of a pipeline to its draft, and to a program of that part alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from railgraph.core.diagnostics import Diagnostic
from railgraph.core.hints import Hint
from railgraph.core.source import Source
from railgraph.ir.resources import Resources
from railgraph.ir.steps import Input, Program
from railgraph.pipeline.drafting import draft_nested, draft_node
from railgraph.pipeline.drafts import Draft, Want
from railgraph.pipeline.nodes import Node
from railgraph.pipeline.parts import Home, Part
from railgraph.pipeline.scope import Scope
from railgraph.pipeline.wiring import Wiring


def draft_of(
    part: Part[Any],
    around: Home,
    previous: str | None,
    resources: Resources | None,
    problems: list[Diagnostic],
) -> Draft:
    names = {**around.names, **part._home.names}
    draft = Draft(part, Scope(part.name, part._home, names, resources, problems), previous)
    if isinstance(part, Node):
        draft_node(draft, part)
    elif hasattr(part, "_draft"):  # an agent
        part._draft(draft)
    else:
        inner, found = part._inside(resources)
        problems += found
        draft_nested(draft, inner)
    return draft


def program_of(draft: Draft, source: Source, declared: Sequence[Input]) -> Program:
    wiring = _Alone([draft], declared)
    return Program(draft.name, wiring.inputs, wiring.context, wiring.steps, source)


class _Alone(Wiring):
    """Every name means an input, even the node's own."""

    def _node(self, draft: Draft, want: Want) -> Draft | None:
        return None

    def _needs_of(self, draft: Draft) -> list[str]:
        return []

    def _known(self, draft: Draft, name: str) -> Hint:
        return self._inputs[name].hint if name in self._inputs else None
