"""A nested pipeline cannot take what the outer one gives it."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import Construct, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def kind(outline: Section) -> str:  # error: type-mismatch
    return type(outline).__name__


pipeline = Construct("outer", nodes=[outline, Construct("inner", nodes=[kind])])
