"""A fan-out starts at a misspelt node."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(map_over="outlin.sections")  # error: bad-map-path
def titles(section: Section) -> str:
    return section.title


pipeline = construct_from_module(__name__)
