"""A diagram as one HTML file, which loads nothing and is not allowed to."""

from __future__ import annotations

import base64
import hashlib
import itertools
import re
from collections.abc import Iterator
from importlib import resources

from railgraph.drawing.cards import BADGES
from railgraph.drawing.icons import icon
from railgraph.drawing.lettering import escaped
from railgraph.drawing.svg import STYLE, facts_of, svg_of
from railgraph.ir.diagram import Diagram, Edge

VIEWPORT = resources.files(__package__).joinpath("viewport.js").read_text(encoding="utf-8")
"""A script that defines `viewportOf`, which pans and zooms a drawing."""

_KINDS = {
    "code": "Python code",
    "model": "Asks a model",
    "agent": "An agent",
    "router": "Chooses the next step",
    "pipeline": "A pipeline within this one",
    "loop": "A loop whose passes run at once",
    "input": "An input",
    "start": "The start",
    "end": "The end",
}
_MARKS = {
    "each": "Runs for each item",
    "ensemble": "Merges several variants",
    "repeat": "Repeats on its own output",
    "if": "Runs only on a condition",
    "pause": "May wait for a person",
    "guard": "A guard that has to hold",
}
_EFFECTS = {
    "read": "Its tools only read",
    "write": "It can change things outside",
    "unknown": "Not declared pure",
}
_KEYS = {
    "Tab": "Next step",
    "Esc": "Clear the selection",
    "← ↑ ↓ →": "Pan, or drag or scroll",
    "+ −": "Zoom, or pinch or Ctrl-scroll",  # noqa: RUF001
    "0": "Fit",
}


def html_of(diagram: Diagram) -> str:
    """Raises `DrawingError`."""
    style, script = STYLE + _file("page.css"), f'"use strict";\n{VIEWPORT}{_file("page.js")}'
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}"
    count, name = sum(box.is_step for box in diagram.boxes), escaped(diagram.name)
    return f"""<!doctype html>
<html lang="en" class="rg-colours">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{name}</title>
<style>{style}</style>
<header>
<h1>{name}</h1><p>{diagram.surface}, {count} step{"s" * (count != 1)}</p>
<button id="out" aria-label="Zoom out">&minus;</button><output id="scale" aria-live="off"></output>
<button id="in" aria-label="Zoom in">+</button><button id="fit">Fit</button>
<button id="theme">Dark</button>
</header>
<main tabindex="0" aria-label="The drawing">{svg_of(diagram, styled=False)}</main>
<aside>
<div id="details" aria-live="polite">
{"".join(_details(diagram, place) for place in range(len(diagram.boxes)))}
</div>
<div id="legend">{"".join(_legend(diagram))}</div>
</aside>
<script>{script}</script>
</html>"""


def _details(diagram: Diagram, place: int) -> str:
    box = diagram.boxes[place]

    def link(to: int, edge: Edge) -> str:
        name, said = escaped(diagram.boxes[to].name), escaped(edge.said)
        return f'<button data-box="{to}">{name}</button> <small>{said}</small>'

    facts = [(heading, escaped(text)) for heading, text in facts_of(box)]
    facts += [("From", link(edge.start, edge)) for edge in diagram.edges if edge.end == place]
    facts += [("To", link(edge.end, edge)) for edge in diagram.edges if edge.start == place]
    listed = "".join(
        f"<dt>{heading}</dt>{''.join(f'<dd>{text}</dd>' for _, text in some)}"
        for heading, some in itertools.groupby(facts, lambda fact: fact[0])
    )
    title = f"<h2>{escaped(box.name)}</h2><p>{_KINDS[box.kind]}</p>"
    return f"<section hidden>{title}<dl>{listed}</dl></section>\n"


def _legend(diagram: Diagram) -> Iterator[str]:
    """Of what this diagram has."""
    steps = [box for box in diagram.boxes if box.is_step]
    marks: set[str] = {mark.kind for box in steps for mark in box.marks}
    marks |= {"guard" for edge in diagram.edges if edge.guard}
    marks |= {"pause" for edge in diagram.edges if edge.approval}
    tile = '<rect class="rg-tile" width="22" height="22" rx="6"/>'
    rows = [
        (_sample(f'<g class="rg-kind-{kind}">{tile}{icon(kind, 5, 5)}</g>'), text)
        for kind, text in _KINDS.items()
        if any(box.kind == kind for box in steps)
    ]
    rows += [(_sample(icon(mark, 5, 5)), text) for mark, text in _MARKS.items() if mark in marks]
    if any(edge.role for edge in diagram.edges):
        line = '<g class="rg-delegates"><path class="rg-line" d="M0 11h22"/></g>'
        rows.append((_sample(line), "Hands work to"))
    rows += [
        (f'<span class="badge {effect}">{BADGES[effect]}</span>', text)
        for effect, text in _EFFECTS.items()
        if any(box.effect == effect for box in steps)
    ]
    if diagram.notes:
        marked = (re.sub("`(.+?)`", r"<code>\1</code>", escaped(note)) for note in diagram.notes)
        notes = "".join(f"<li>{note}</li>" for note in marked)
        yield f"<h3>Always holds</h3><ul>{notes}</ul>"
    keys = [(f"<kbd>{key}</kbd>", text) for key, text in _KEYS.items()]
    for heading, listed in (("Legend", rows), ("Keys", keys)):
        pairs = "".join(f"<dt>{sign}</dt><dd>{text}</dd>" for sign, text in listed)
        yield f"<h3>{heading}</h3><dl>{pairs}</dl>"


def _sample(parts: str) -> str:
    return f'<svg class="rg-drawing" width="22" height="22" aria-hidden="true">{parts}</svg>'


def _file(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
