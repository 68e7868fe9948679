"""A postponed annotation names nothing."""

from __future__ import annotations

from dataclasses import dataclass

from railgraph import (
    construct_from_module,
    node,
)


@node
def point() -> Piont:  # noqa: F821  # error: unknown-type
    return Point(1)


@dataclass
class Point:
    x: int


pipeline = construct_from_module(__name__)
