"""The misspelling is in the node that is written first."""

from programs.shapes import OUTLINE, Outline

from railgraph import construct_from_module, node


@node
def count(outlin: Outline) -> int:  # error: unknown-input
    return len(outlin.sections)


@node
def outline() -> Outline:
    return OUTLINE


pipeline = construct_from_module(__name__)
