"""A nested pipeline takes a node of the outer one."""

from programs.shapes import OUTLINE, Outline

from railgraph import Construct, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def kind(outline: Outline) -> str:
    return type(outline).__name__


pipeline = Construct("outer", nodes=[outline, Construct("inner", nodes=[kind])])
EXPECTED = {"inner": "Outline"}
