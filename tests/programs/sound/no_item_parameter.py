"""A fan-out takes its item next to the whole."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(map_over="outline.sections")
def paths(outline: Outline, section: Section) -> str:
    return f"{outline.name}/{section.title}"


EXPECTED = {"paths": ["Manual/Setup", "Manual/Care"]}
pipeline = construct_from_module(__name__)
