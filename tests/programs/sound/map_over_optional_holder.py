"""A fan-out's path goes through a value that is always there."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(map_over="outline.sections")
def titles(section: Section) -> str:
    return section.title


EXPECTED = {"titles": ["Setup", "Care"]}
pipeline = construct_from_module(__name__)
