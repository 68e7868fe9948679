"""A fan-out's key is a field of its items."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(
    map_over="outline.sections",
    map_key="title",
)
def sizes(section: Section) -> int:
    return len(section.text)


EXPECTED = {"sizes": {"Setup": 11, "Care": 7}}
pipeline = construct_from_module(__name__)
