"""A list of whole numbers is a sequence of numbers."""

from collections.abc import Sequence

from railgraph import construct_from_module, node


@node
def sizes() -> list[int]:
    return [1, 2]


@node
def count(sizes: Sequence[float]) -> int:
    return len(sizes)


EXPECTED = {"count": 2}
pipeline = construct_from_module(__name__)
