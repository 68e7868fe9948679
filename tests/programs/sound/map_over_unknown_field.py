"""A fan-out's path follows the fields of the type."""

from programs.shapes import OUTLINE, Outline

from railgraph import Each, Node, construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


titles = Node("titles", fn=lambda s: s.title) | Each("outline.sections")
EXPECTED = {"titles": ["Setup", "Care"]}
pipeline = construct_from_module(__name__)
