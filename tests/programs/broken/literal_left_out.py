"""A reader does not know one of the labels."""

from typing import Literal

from railgraph import construct_from_module, node


@node
def mood() -> Literal["good", "bad", "mixed"]:
    return "mixed"


@node
def shown(mood: Literal["good", "bad"]) -> str:  # error: type-mismatch
    return mood.upper()


pipeline = construct_from_module(__name__)
