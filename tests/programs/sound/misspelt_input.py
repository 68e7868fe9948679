"""A parameter names the node that feeds it."""

from programs.shapes import OUTLINE, Outline

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def count(outline: Outline) -> int:
    return len(outline.sections)


EXPECTED = {"count": 2}
pipeline = construct_from_module(__name__)
