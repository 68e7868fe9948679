"""`inputs=` lists an earlier node."""

from programs.shapes import OUTLINE, Outline

from railgraph import Node, construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


name = Node("name", fn=lambda given: given.name, inputs=["outline"])
EXPECTED = {"name": "Manual"}
pipeline = construct_from_module(__name__)
