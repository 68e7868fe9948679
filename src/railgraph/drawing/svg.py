"""A diagram as SVG."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from importlib import resources

from railgraph.core.errors import DrawingError
from railgraph.drawing import cards
from railgraph.drawing.cards import STACK, Face
from railgraph.drawing.layout import Route, lay_out
from railgraph.drawing.lettering import escaped
from railgraph.drawing.tidying import tidied
from railgraph.ir.diagram import Box, Diagram, Edge
from railgraph.ir.diagram_data import is_on_error

MOST_BOXES, MOST_EDGES = 500, 2000
STYLE = resources.files(__package__).joinpath("drawing.css").read_text(encoding="utf-8")
"""The rules for a drawing. They select nothing outside one."""

_MARGIN = 24


def svg_of(diagram: Diagram, *, styled: bool = True) -> str:
    """Unless it is `styled`, the page around it has to load `STYLE`. Raises `DrawingError`."""
    for things, most, noun in (
        (diagram.boxes, MOST_BOXES, "boxes"),
        (diagram.edges, MOST_EDGES, "edges"),
    ):
        if len(things) > most:
            raise DrawingError(
                f"`{diagram.name}` has {len(things):,} {noun}, and a drawing holds {most:,} at "
                "most; draw a part of it, or show it as text or Mermaid"
            )
    opening, body = _drawn(diagram)
    return f"{opening}\n{f'<style>{STYLE}</style>' if styled else ''}{body}\n</svg>"


@functools.lru_cache(maxsize=32)
def _drawn(diagram: Diagram) -> tuple[str, str]:
    tidy = tidied(diagram)
    boxes, typed = tidy.boxes, {edge.start for edge in tidy.edges if edge.carries}
    faces = [
        cards.frame(box)
        if place in tidy.frames
        else cards.card(box, tidy.told.get(place, ()), is_typed=place in typed)
        for place, box in enumerate(boxes)
    ]
    labels = [cards.label(edge) for edge in tidy.edges]
    layout = lay_out(
        [
            (box.within, face.width, face.height, STACK * cards.is_stacked(box))
            for box, face in zip(boxes, faces, strict=True)
        ],
        [
            (edge.start, edge.end, *((face.width, face.height) if face else (0, 0)))
            for edge, face in zip(tidy.edges, labels, strict=True)
        ],
    )
    groups = {box.within for box in boxes}
    width, height = (side + 2 * _MARGIN for side in layout.size)
    area = f'x="{-_MARGIN}" y="{-_MARGIN}" width="{width}" height="{height}"'
    parts = [f'<rect class="rg-paper" {area} rx="10"/>']
    drawn = [*zip(tidy.edges, labels, layout.edges, strict=True)]

    def edges_in(group: int | None) -> Iterator[str]:
        return (_edge(boxes, *one) for one in drawn if boxes[one[0].start].within == group)

    parts += edges_in(None)
    for place, box in enumerate(boxes):
        face, rect = faces[place], layout.boxes[place]
        if place in tidy.frames:
            parts.append(_frame(face, rect))
            continue
        frame = (
            boxes[box.within].key if box.within is not None and box.within in tidy.frames else ""
        )
        parts.append(_box(box, face, rect, frame, is_group=place in groups))
        parts += edges_in(place) if place in groups else ()
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="rg-drawing" width="{width}" '
        f'height="{height}" viewBox="{-_MARGIN} {-_MARGIN} {width} {height}" role="group" '
        f'aria-label="The {diagram.surface} {escaped(diagram.name)}">'
    )
    return opening, "\n".join(parts)


def facts_of(box: Box) -> list[tuple[str, str]]:
    """All that is known of a box, with nothing cut short."""
    facts = [("Runs", mark.text) for mark in box.marks]
    facts += [("Model", box.model), *(("Tools", tool) for tool in box.tools)]
    facts += [("Effects", box.doing), *(("Notes", note) for note in box.notes)]
    return [fact for fact in (*facts, ("Type", box.gives)) if fact[1]]


def _frame(face: Face, rect: Sequence[float]) -> str:
    x, y, width, height = rect
    shape = f'<rect width="{width:g}" height="{height:g}" rx="13"/>'
    return f'<g class="rg-frame" transform="translate({x:g} {y:g})">{shape}{face.parts}</g>'


def _box(box: Box, face: Face, rect: Sequence[float], frame: str, *, is_group: bool) -> str:
    x, y, width, height = rect
    classes = ["rg-step" if box.is_step else "rg-terminal", f"rg-kind-{box.kind}"]
    classes += ["rg-group"] * is_group + [f"rg-has-{mark.kind}" for mark in box.marks]
    behind = (STACK, STACK // 2) if cards.is_stacked(box) else ()
    more = STACK * bool(behind)
    radius = 13 if is_group or not box.is_step else 9
    size = f'width="{width - more:g}" height="{height - more:g}" rx="{radius}"'
    said = "\n".join(map(escaped, [box.name, *(text for _, text in facts_of(box))]))
    parts = [f"<title>{said}</title>"]
    parts += [f'<rect class="rg-stack" x="{by}" y="{by}" {size}/>' for by in behind]
    parts += [f'<rect class="rg-shape" {size}/>', face.parts]
    if face.badge:
        place = f'transform="translate({width - more:g})"'
        parts.append(f'<g class="rg-badge rg-effect-{box.effect}" {place}>{face.badge}</g>')
    keys = f'data-key="{escaped(box.key)}"' + f' data-frame="{escaped(frame)}"' * bool(frame)
    return (
        f'<g class="{" ".join(dict.fromkeys(classes))}" {keys} '
        f'transform="translate({x:g} {y:g})">{"".join(parts)}</g>'
    )


def _edge(boxes: Sequence[Box], edge: Edge, label: Face | None, route: Route) -> str:
    path = "L".join(
        f"{x:g} {y:g}C{' '.join(f'{x:g} {y:g}' for x, y in rest)}" for (x, y), *rest in route.curves
    )
    (x, y), (tip_x, tip_y) = route.curves[-1][-1], route.tip
    angle = math.degrees(math.atan2(tip_y - y, tip_x - x))
    head = f'transform="translate({tip_x:g} {tip_y:g}) rotate({angle:.0f})"'
    parts = [f'<path class="rg-line" d="M{path}L{(x + tip_x) / 2:.1f} {(y + tip_y) / 2:.1f}"/>']
    parts.append(f'<path class="rg-head" {head} d="M0 0-7.5 3.6V-3.6Z"/>')
    if label and route.label:
        x, y = route.label[0] - label.width / 2, route.label[1] - label.height / 2
        said = escaped(edge.said)
        parts.append(
            f'<g class="rg-label" transform="translate({x:.0f} {y:.0f})"><title>{said}</title>'
            f'<rect width="{label.width}" height="{label.height}" rx="6"/>{label.parts}</g>'
        )
    classes = "rg-edge" + " rg-delegates" * bool(edge.role) + " rg-asks" * bool(edge.approval)
    classes += " rg-chosen" * bool(edge.when or edge.guard)
    classes += " rg-on-error" * is_on_error(edge.when)
    ends = f'data-from="{escaped(boxes[edge.start].key)}" data-to="{escaped(boxes[edge.end].key)}"'
    return f'<g class="{classes}" {ends}>{"".join(parts)}</g>'
