"""An output lacks a member of the reader's protocol."""

from typing import Protocol

from programs.shapes import OUTLINE, Outline

from railgraph import construct_from_module, node


class Labelled(Protocol):
    label: str


@node
def outline() -> Outline:
    return OUTLINE


@node
def shown(outline: Labelled) -> str:  # error: type-mismatch
    return outline.label


pipeline = construct_from_module(__name__)
