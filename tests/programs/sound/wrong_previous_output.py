"""A plain node takes what the node before it gives."""

from programs.shapes import OUTLINE, Outline

from railgraph import Construct, Node, node


@node
def outline() -> Outline:
    return OUTLINE


def described(given: Outline) -> str:
    return type(given).__name__


pipeline = Construct("describe", nodes=[outline, Node("kind", fn=described)])
EXPECTED = {"kind": "Outline"}
