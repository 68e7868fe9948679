"""A module has one node."""

from railgraph import construct_from_module, node


@node
def answer() -> int:
    return 42


EXPECTED = {"answer": 42}
pipeline = construct_from_module(__name__)
