"""A parameter with a default is still fed by its node."""

from programs.shapes import OUTLINE, Outline

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def count(outline: Outline | None = None) -> int:
    return len(outline.sections) if outline else 0


EXPECTED = {"count": 2}
pipeline = construct_from_module(__name__)
