"""A node may be written before the one that feeds it."""

from programs.shapes import OUTLINE, Outline

from railgraph import construct_from_module, node


@node
def count(outline: Outline) -> int:
    return len(outline.sections)


@node
def outline() -> Outline:
    return OUTLINE


EXPECTED = {"count": 2}
pipeline = construct_from_module(__name__)
