"""A function gives a fan-out's key."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(map_over="outline.sections", map_key=lambda section: section.title[0])
def sizes(section: Section) -> int:
    return len(section.text)


EXPECTED = {"sizes": {"S": 11, "C": 7}}
pipeline = construct_from_module(__name__)
