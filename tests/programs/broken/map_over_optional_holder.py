"""A fan-out's path goes through a value that may be `None`."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import construct_from_module, node


@node
def outline() -> Outline | None:
    return OUTLINE


@node(map_over="outline.sections")  # error: bad-map-path
def titles(section: Section) -> str:
    return section.title


pipeline = construct_from_module(__name__)
