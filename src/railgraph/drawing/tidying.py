"""Takes edges and labels out of a diagram that would say the same thing many times over."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from railgraph.ir.diagram import Box, Diagram, Edge
from railgraph.ir.order import upstream

_MOST_SHORTCUTS = 2
_MOST_LABELLED = 3
_MOST_ABREAST = 6
_MOST_ENTERING = 6


@dataclass(frozen=True, slots=True)
class Tidied:
    boxes: Sequence[Box]
    edges: Sequence[Edge]
    told: Mapping[int, Sequence[tuple[str, str]]]
    """What each box says in place of edges, each text with its icon."""
    frames: frozenset[int]
    """The boxes that were added, each around steps that have the same edges."""


def tidied(diagram: Diagram) -> Tidied:
    folded, exits = _folded(diagram), _exits(diagram)
    gone = {*folded, *exits}
    edges = [edge for edge in diagram.edges if edge not in gone]
    alike = {place: some for some in _alike(diagram.boxes, edges) for place in some}
    boxes, places, frames = list[Box](), dict[int, int](), dict[int, int]()
    for place, box in enumerate(diagram.boxes):
        within = None if box.within is None else places[box.within]
        if (some := alike.get(place)) is not None:
            if place == some[0]:
                frames |= dict.fromkeys(some, len(boxes))
                boxes.append(
                    Box(f"{len(some)} with the same edges", f"frame:{box.key}", within=within)
                )
            within = frames[place]
        places[place] = len(boxes)
        boxes.append(replace(box, within=within))
    takes = defaultdict[int, list[str]](list)
    for edge in folded:
        takes[places[edge.end]].append(diagram.boxes[edge.start].name)
    told = {place: [("takes", f"takes {', '.join(names)}")] for place, names in takes.items()}
    for edge in exits:
        text = ": ".join(filter(None, [diagram.boxes[edge.end].name, ", ".join(edge.terms)]))
        told.setdefault(places[edge.start], []).append(("exit", f"to {text}"))
    ends = places | frames
    edges = [replace(edge, carries="") if edge.start in frames else edge for edge in edges]
    edges = [*dict.fromkeys(replace(e, start=ends[e.start], end=ends[e.end]) for e in edges)]
    labelled = Counter(edge.start for edge in edges if edge.carries)
    edges = [replace(e, carries="") if labelled[e.start] > _MOST_LABELLED else e for e in edges]
    return Tidied(boxes, edges, told, frozenset(frames.values()))


def _folded(diagram: Diagram) -> list[Edge]:
    """The edges of a value that is read all the way down, to steps that come later in any case."""
    boxes, in_turn = diagram.boxes, _in_turn(diagram)
    plain = [e for e in diagram.edges if not e.terms and boxes[e.start].within not in in_turn]
    needs = defaultdict[str, list[str]](list)
    for edge in plain:
        needs[str(edge.end)].append(str(edge.start))
    above = {name: upstream(needs, name) for name in [*needs]}

    def is_shortcut(edge: Edge) -> bool:
        others = needs[str(edge.end)]
        if boxes[edge.start].kind == "input":
            return any(boxes[int(one)].is_step for one in others)
        return any(str(edge.start) in above.get(one, ()) for one in others)

    shortcuts = [edge for edge in plain if is_shortcut(edge)]
    counts = Counter(edge.start for edge in shortcuts)
    return [edge for edge in shortcuts if counts[edge.start] > _MOST_SHORTCUTS]


def _exits(diagram: Diagram) -> list[Edge]:
    """The side exits to a box that is reached from all over. It keeps the edge that is nearest."""
    boxes, in_turn = diagram.boxes, _in_turn(diagram)
    onward = [e for e in diagram.edges if e.start != e.end and not e.role]
    leaving, entering = Counter(edge.start for edge in onward), defaultdict[int, list[Edge]](list)
    for edge in (edge for edge in onward if boxes[edge.start].within in in_turn):
        entering[edge.end].append(edge)
    found = []
    for some in sorted(entering.values(), key=len, reverse=True):
        nearest = min(some, key=lambda e: (e.start > e.end, abs(e.end - e.start)))
        aside = [e for e in some if leaving[e.start] > 1 and boxes[e.start].is_step]
        for edge in aside if len(aside) > _MOST_ENTERING else ():
            found += [edge] * (edge is not nearest)
            leaving[edge.start] -= edge is not nearest
    return found


def _in_turn(diagram: Diagram) -> set[int | None]:
    """The groups in which an edge says what runs next, and not what is read."""
    loops = {place for place, box in enumerate(diagram.boxes) if box.kind == "loop"}
    return loops | {box.within for box in diagram.boxes if box.kind == "start"}


def _alike(boxes: Sequence[Box], edges: Sequence[Edge]) -> list[list[int]]:
    """Boxes with the same edges, where there are too many of them for one row."""
    own = defaultdict[int, set[Edge]](set)
    for edge in edges:
        own[edge.start].add(replace(edge, start=-1, carries=""))
        own[edge.end].add(replace(edge, end=-1))
    found = defaultdict[object, list[int]](list)
    for place, box in enumerate(boxes):
        found[box.within, box.is_step, frozenset(own[place])].append(place)
    return [some for some in found.values() if len(some) > _MOST_ABREAST]
