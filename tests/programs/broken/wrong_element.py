"""A list has other elements than its reader takes."""

from railgraph import construct_from_module, node


@node
def sizes() -> list[int]:
    return [1, 2]


@node
def count(sizes: list[str]) -> int:  # error: type-mismatch
    return len(sizes)


pipeline = construct_from_module(__name__)
