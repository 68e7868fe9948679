"""Two functions have a name each."""

from railgraph import construct_from_module, node


@node
def size() -> int:
    return 3


@node
def other_size() -> int:
    return 4


EXPECTED = {"size": 3, "other_size": 4}
pipeline = construct_from_module(__name__)
