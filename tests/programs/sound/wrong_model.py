"""A parameter has a base class of the output for its type."""

from programs.shapes import OUTLINE, Outline
from pydantic import BaseModel

from railgraph import construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def dumped(outline: BaseModel) -> list[str]:
    return list(outline.model_dump())


EXPECTED = {"dumped": ["name", "sections"]}
pipeline = construct_from_module(__name__)
