"""A reader allows only part of a union."""

from programs.shapes import OUTLINE, Outline, Section, Verdict

from railgraph import construct_from_module, node


@node
def found() -> Outline | Verdict:
    return OUTLINE


@node
def kind(found: Outline | Section) -> str:  # error: type-mismatch
    return type(found).__name__


pipeline = construct_from_module(__name__)
