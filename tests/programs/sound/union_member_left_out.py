"""A reader allows all of a union, and more."""

from programs.shapes import OUTLINE, Outline, Section, Verdict

from railgraph import construct_from_module, node


@node
def found() -> Outline | Verdict:
    return OUTLINE


@node
def kind(found: Outline | Section | Verdict) -> str:
    return type(found).__name__


EXPECTED = {"kind": "Outline"}
pipeline = construct_from_module(__name__)
