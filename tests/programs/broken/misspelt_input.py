"""A parameter misspells the node that should feed it."""

from programs.shapes import OUTLINE, Outline

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def count(outlin: Outline) -> int:  # error: unknown-input
    return len(outlin.sections)


pipeline = construct_from_module(__name__)
