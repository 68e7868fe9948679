"""A generic merge function returns one value."""

from typing import TypeVar

from railgraph import Node, Oracle, construct_from_module

T = TypeVar("T")


def first(variants: list[T]) -> T:
    return variants[0]


guess = Node("guess", fn=lambda: 4, outputs=int) | Oracle(2, first)
EXPECTED = {"guess": 4}
pipeline = construct_from_module(__name__)
