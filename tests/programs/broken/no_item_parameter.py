"""A fan-out has no parameter for its item."""

from programs.shapes import OUTLINE, Outline

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(map_over="outline.sections")  # error: item-type
def paths(outline: Outline) -> str:
    return outline.name


pipeline = construct_from_module(__name__)
