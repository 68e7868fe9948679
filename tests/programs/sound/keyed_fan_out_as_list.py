"""A fan-out with no key gives a list."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(map_over="outline.sections")
def sizes(section: Section) -> int:
    return len(section.text)


@node
def total(sizes: list[int]) -> int:
    return sum(sizes)


EXPECTED = {"total": 18}
pipeline = construct_from_module(__name__)
