"""The face of a box and the label of an edge: what each says, its size, and its SVG."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from railgraph.drawing.icons import icon
from railgraph.drawing.lettering import BADGE, CODE, NAME, PLAIN, Font, written
from railgraph.ir.diagram import Box, Edge

BADGES = {"read": "reads", "write": "writes", "unknown": "effects?"}
STACK = 6
"""How far the cards behind a fan-out or an ensemble stick out."""

_ROOM, _LINE, _PAD, _INDENT = 224, 16, 10, 39
_MOST_TOOLS = 5


@dataclass(frozen=True, slots=True)
class Face:
    """Its parts are drawn from 0, 0. A badge is drawn leftwards from the right side."""

    width: int
    height: int
    parts: str
    badge: str = ""


def is_stacked(box: Box) -> bool:
    return any(mark.kind in ("each", "ensemble") for mark in box.marks)


def card(box: Box, told: Sequence[tuple[str, str]], *, is_typed: bool) -> Face:
    if not box.is_step:
        return _pill(box)
    parts = ['<rect class="rg-tile" x="10" y="8" width="22" height="22" rx="6"/>']
    parts.append(icon(box.kind, 15, 13))
    names = NAME.wrapped(box.name, _ROOM + 100 * (box.kind == "loop"), 2)
    parts += [
        written(line, NAME, _INDENT, 23.5 + n * _LINE, "rg-name") for n, line in enumerate(names)
    ]
    badge, badge_width = _badge(box.effect)
    width = max(map(NAME.width, names)) + (badge_width and badge_width + 8)
    y, rows = 16 + len(names) * _LINE, _rows(box, told, is_typed)
    for kind, text, font in rows:
        parts += [icon(kind, 15, y + 2)] if kind else []
        for line in font.wrapped(text, _ROOM, 3):
            classes = f"rg-{'code' if font.is_mono else 'plain'} rg-row-{kind or 'tool'}"
            parts.append(written(line, font, _INDENT, y + 12, classes))
            width, y = max(width, font.width(line)), y + _LINE
    return Face(_even(_INDENT + width + _PAD + 2), y + (8 if rows else 6), "".join(parts), badge)


def _rows(box: Box, told: Sequence[tuple[str, str]], is_typed: bool) -> list[tuple[str, str, Font]]:
    rows: list[tuple[str, str, Font]] = [(mark.kind, mark.text, PLAIN) for mark in box.marks]
    rows += [("model", f"model {box.model}", PLAIN)] if box.model else []
    tools = [*box.tools]
    if len(tools) > _MOST_TOOLS:
        tools[_MOST_TOOLS - 1 :] = ["and more"]
    rows += [("" if n else "tool", tool, PLAIN) for n, tool in enumerate(tools)]
    rows += [("note", note, PLAIN) for note in box.notes]
    rows += [(kind, text, PLAIN) for kind, text in told]
    is_new = box.gives not in ("", "Any") and not is_typed
    return rows + ([("gives", box.gives, CODE)] if is_new else [])


def _badge(effect: str) -> tuple[str, int]:
    if effect not in BADGES:
        return "", 0
    width = _even(BADGE.width(BADGES[effect]) + 12)
    left = -width - _PAD
    shape = f'<rect x="{left}" y="11" width="{width}" height="16" rx="8"/>'
    return shape + written(BADGES[effect], BADGE, left + width / 2, 22.5, "rg-middle"), width


def frame(box: Box) -> Face:
    return Face(_even(PLAIN.width(box.name) + 32), 26, written(box.name, PLAIN, 16, 19, "rg-plain"))


def _pill(box: Box) -> Face:
    lines = CODE.wrapped(f"{box.name}: {box.gives}" if box.gives else box.name, _ROOM + 40, 3)
    width = _even(max(map(CODE.width, lines)) + 28)
    parts = (
        written(line, CODE, width / 2, 17 + n * _LINE, "rg-code rg-middle")
        for n, line in enumerate(lines)
    )
    return Face(width, 10 + len(lines) * _LINE, "".join(parts))


def label(edge: Edge) -> Face | None:
    rows = [
        ("", edge.role if edge.role != "child" else "", PLAIN, "role"),
        ("", edge.when if edge.when != edge.guard else "", CODE, "when"),
        ("guard", edge.guard, CODE, "guard"),
        ("pause", edge.approval, PLAIN, "pause"),
        ("", edge.carries if edge.carries != "Any" else "", CODE, "type"),
    ]
    lines = [
        (picture, n, line, font, kind)
        for picture, text, font, kind in rows
        if text
        for n, line in enumerate(font.wrapped(text, _ROOM, 4))
    ]
    if not lines:
        return None
    indent = 16 * any(picture for picture, *_ in lines)
    width, parts = _even(max(font.width(line) for _, _, line, font, _ in lines) + indent + 14), []
    for at, (picture, n, line, font, kind) in enumerate(lines):
        top = 2 + at * 15
        parts += [icon(picture, 6, top + 1.5)] if picture and not n else []
        classes = f"rg-{'code' if font.is_mono else 'plain'} rg-row-{kind}"
        x, classes = (7 + indent, classes) if indent else (width // 2, f"{classes} rg-middle")
        parts.append(written(line, font, x, top + 11.5, classes))
    return Face(width, 4 + len(lines) * 15, "".join(parts))


def _even(width: float) -> int:
    return 2 * math.ceil(width / 2)
