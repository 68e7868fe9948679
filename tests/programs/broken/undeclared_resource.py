"""A node takes a resource that nothing provides."""

from programs.shapes import OUTLINE, Outline

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def stored(outline: Outline, shelf: dict[str, int]) -> int:  # error: unknown-input
    return shelf[outline.name]


pipeline = construct_from_module(__name__)
