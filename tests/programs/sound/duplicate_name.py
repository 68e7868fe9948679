"""Two nodes are given a name each."""

from railgraph import construct_from_module, node


@node(name="size")
def width() -> int:
    return 3


@node(name="other-size")
def height() -> int:
    return 4


EXPECTED = {"size": 3, "other-size": 4}
pipeline = construct_from_module(__name__)
