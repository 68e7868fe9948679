"""An output has every member of the reader's protocol."""

from typing import Protocol

from programs.shapes import OUTLINE, Outline

from railgraph import construct_from_module, node


class Labelled(Protocol):
    name: str


@node
def outline() -> Outline:
    return OUTLINE


@node
def shown(outline: Labelled) -> str:
    return outline.name


EXPECTED = {"shown": "Manual"}
pipeline = construct_from_module(__name__)
