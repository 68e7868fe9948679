"""A node takes a resource from the run's context."""

from typing import Annotated

from programs.shapes import OUTLINE, Outline

from railgraph import FromContext, construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def stored(outline: Outline, shelf: Annotated[dict[str, int], FromContext]) -> int:
    return shelf[outline.name]


CONTEXT = {"shelf": {"Manual": 7}}
EXPECTED = {"stored": 7}
pipeline = construct_from_module(__name__)
