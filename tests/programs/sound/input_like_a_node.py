"""An input may be the start of a node's name."""

from railgraph import construct_from_module, node


@node
def summary(review: str) -> str:
    return review


@node
def reviewer() -> str:
    return "editor"


INPUT = {"review": "good"}
EXPECTED = {"summary": "good"}
pipeline = construct_from_module(__name__)
