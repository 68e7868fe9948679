"""A fan-out's path has a misspelt field."""

from programs.shapes import OUTLINE, Outline

from railgraph import Each, Node, construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


titles = Node("titles", fn=lambda s: s.title) | Each("outline.section")  # error: bad-map-path
pipeline = construct_from_module(__name__)
