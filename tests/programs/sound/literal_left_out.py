"""A reader knows every label."""

from typing import Literal

from railgraph import construct_from_module, node


@node
def mood() -> Literal["good", "bad", "mixed"]:
    return "mixed"


@node
def shown(mood: Literal["good", "bad"] | Literal["mixed", "none"]) -> str:
    return mood.upper()


EXPECTED = {"shown": "MIXED"}
pipeline = construct_from_module(__name__)
