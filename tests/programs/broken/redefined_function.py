"""A second function hides a node of the same name."""

from railgraph import construct_from_module, node


@node
def size() -> int:
    return 3


@node
def size() -> int:  # noqa: F811  # error: duplicate-name
    return 4


pipeline = construct_from_module(__name__)
