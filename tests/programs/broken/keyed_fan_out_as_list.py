"""A keyed fan-out's results are taken for a list."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(map_over="outline.sections", map_key="title")
def sizes(section: Section) -> int:
    return len(section.text)


@node
def total(sizes: list[int]) -> int:  # error: type-mismatch
    return sum(sizes)


pipeline = construct_from_module(__name__)
