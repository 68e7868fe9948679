"""`inputs=` lists a node that is not there."""

from programs.shapes import OUTLINE, Outline

from railgraph import Node, construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


name = Node("name", fn=lambda given: given.name, inputs=["contents"])  # error: unknown-input
pipeline = construct_from_module(__name__)
