"""The reader of a node under `If` allows `None`."""

from programs.shapes import OUTLINE, Outline

from railgraph import If, construct_from_module, node


@node
def outline() -> Outline:
    return OUTLINE


@node
def name(outline: Outline) -> str:
    return outline.name


@node
def shown(name: str | None) -> str:
    return name or "short"


long_name = name | If(lambda s: len(s.outline.sections) > 5)
EXPECTED = {"shown": "short"}
pipeline = construct_from_module(__name__)
