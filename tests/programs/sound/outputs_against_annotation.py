"""`outputs=` allows what the function returns."""

from programs.shapes import OUTLINE, Outline

from railgraph import construct_from_module, node


@node(outputs=Outline | None)
def outline() -> Outline:
    return OUTLINE


EXPECTED = {"outline": OUTLINE}
pipeline = construct_from_module(__name__)
