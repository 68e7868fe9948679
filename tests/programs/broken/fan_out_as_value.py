"""A fan-out's results are taken for one."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(map_over="outline.sections", map_key="title")
def sizes(section: Section) -> int:
    return len(section.text)


@node
def total(sizes: int) -> int:  # error: fan-out-as-value
    return sizes


pipeline = construct_from_module(__name__)
