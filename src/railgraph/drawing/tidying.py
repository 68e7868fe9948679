"""What is written on each box and edge, so that a large diagram stays readable."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from railgraph.ir.diagram import Diagram, Edge
from railgraph.ir.order import upstream

_MOST_SHORTCUTS = 2
_MOST_LABELLED = 3


@dataclass(frozen=True, slots=True)
class Tidied:
    edges: list[Edge]
    folded: list[Edge]
    """Not drawn: the box at the end names the one at the start."""
    typed: set[int]
    """The boxes whose type stands on an edge."""


def tidied(diagram: Diagram) -> Tidied:
    """A value that is read all the way down is named by its readers, and a type is said once."""
    plain = [edge for edge in diagram.edges if _is_data(diagram, edge)]
    needs = defaultdict[str, list[str]](list)
    for edge in plain:
        needs[str(edge.end)].append(str(edge.start))
    above = {name: upstream(needs, name) for name in [*needs]}

    def is_shortcut(edge: Edge) -> bool:
        """Its end has to wait for a step that comes after its start in any case."""
        others = [int(one) for one in needs[str(edge.end)]]
        if diagram.boxes[edge.start].kind == "input":
            return any(diagram.boxes[one].is_step for one in others)
        return any(str(edge.start) in above.get(str(one), ()) for one in others)

    shortcuts = [edge for edge in plain if is_shortcut(edge)]
    counts = Counter(edge.start for edge in shortcuts)
    folded = [edge for edge in shortcuts if counts[edge.start] > _MOST_SHORTCUTS]
    gone = set(folded)
    kept = [edge for edge in diagram.edges if edge not in gone]
    labelled = Counter(edge.start for edge in kept if edge.carries)
    kept = [
        replace(edge, carries="") if labelled[edge.start] > _MOST_LABELLED else edge
        for edge in kept
    ]
    return Tidied(kept, folded, {edge.start for edge in kept if edge.carries})


def _is_data(diagram: Diagram, edge: Edge) -> bool:
    """In a group with a start, an edge says what runs next, and none is implied by the others."""
    group = diagram.boxes[edge.start].within
    if group is not None and diagram.boxes[group].kind == "loop":
        return False
    has_start = any(box.kind == "start" and box.within == group for box in diagram.boxes)
    return not (edge.role or has_start)
