"""A postponed annotation names a class that is defined further down."""

from __future__ import annotations

from dataclasses import dataclass

from railgraph import (
    construct_from_module,
    node,
)


@node
def point() -> Point:
    return Point(1)


@dataclass
class Point:
    x: int


EXPECTED = {"point": Point(1)}
pipeline = construct_from_module(__name__)
