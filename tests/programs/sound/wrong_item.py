"""A fan-out's item has the type of the elements."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(map_over="outline.sections")
def kinds(section: Section) -> str:
    return type(section).__name__


EXPECTED = {"kinds": ["Section", "Section"]}
pipeline = construct_from_module(__name__)
