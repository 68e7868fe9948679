"""A parameter has another model for its type."""

from programs.shapes import OUTLINE, Outline, Verdict

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def dumped(outline: Verdict) -> list[str]:  # error: type-mismatch
    return list(outline.model_dump())


pipeline = construct_from_module(__name__)
