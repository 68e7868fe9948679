"""A fan-out's results are taken as a dict."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(map_over="outline.sections", map_key="title")
def sizes(section: Section) -> int:
    return len(section.text)


@node
def total(sizes: dict[str, int]) -> int:
    return sum(sizes.values())


EXPECTED = {"total": 18}
pipeline = construct_from_module(__name__)
