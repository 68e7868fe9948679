"""A node takes its own output."""

from programs.shapes import OUTLINE, Outline

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def grown(outline: Outline, grown: str = "") -> str:  # error: cycle
    return grown + outline.name[0]


pipeline = construct_from_module(__name__)
