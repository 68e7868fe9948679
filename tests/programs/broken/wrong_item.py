"""A fan-out's item has another type."""

from programs.shapes import OUTLINE, Outline, Verdict

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node(map_over="outline.sections")
def kinds(section: Verdict) -> str:  # error: item-type
    return type(section).__name__


pipeline = construct_from_module(__name__)
