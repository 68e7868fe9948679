"""A fan-out's key is a list."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(map_over="outline.sections", map_key="tags")  # error: bad-map-key
def sizes(section: Section) -> int:
    return len(section.text)


pipeline = construct_from_module(__name__)
