"""A plain node cannot take what the node before it gives."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import Construct, Node, node


@node
def outline() -> Outline:
    return OUTLINE


def described(given: Section) -> str:  # error: type-mismatch
    return type(given).__name__


pipeline = Construct("describe", nodes=[outline, Node("kind", fn=described)])
