"""Two nodes are given one name."""

from railgraph import construct_from_module, node


@node(name="size")
def width() -> int:
    return 3


@node(name="size")  # error: duplicate-name
def height() -> int:
    return 4


pipeline = construct_from_module(__name__)
