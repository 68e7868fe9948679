"""A later node takes an input that nothing declares."""

from programs.shapes import OUTLINE, Outline

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def heading(
    outline: Outline,
    prefix: str,  # error: unknown-input
) -> str:
    return prefix + outline.name


pipeline = construct_from_module(__name__)
