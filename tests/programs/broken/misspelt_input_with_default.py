"""A default would hide a misspelt name."""

from programs.shapes import OUTLINE, Outline

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def count(outlien: Outline | None = None) -> int:  # error: unknown-input
    return len(outlien.sections) if outlien else 0


pipeline = construct_from_module(__name__)
