"""A node takes its own output under `Loop`."""

from programs.shapes import OUTLINE, Outline

from railgraph import Loop, construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def grown(outline: Outline, grown: str = "") -> str:
    return grown + outline.name[0]


looped = grown | Loop(until=lambda text: len(text) == 3)
EXPECTED = {"grown": "MMM"}
pipeline = construct_from_module(__name__)
