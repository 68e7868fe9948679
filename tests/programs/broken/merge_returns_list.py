"""A merge function returns the list, not one value."""

from typing import TypeVar

from railgraph import Node, Oracle, construct_from_module

T = TypeVar("T")


def first(variants: list[T]) -> list[T]:
    return variants[:1]


guess = Node("guess", fn=lambda: 4, outputs=int) | Oracle(2, first)  # error: merge-type
pipeline = construct_from_module(__name__)
