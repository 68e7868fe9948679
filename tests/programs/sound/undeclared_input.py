"""A later node declares an input of its own."""

from typing import Annotated

from programs.shapes import OUTLINE, Outline

from railgraph import FromInput, construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def heading(
    outline: Outline,
    prefix: Annotated[str, FromInput],
) -> str:
    return prefix + outline.name


INPUT = {"prefix": "# "}
EXPECTED = {"heading": "# Manual"}
pipeline = construct_from_module(__name__)
