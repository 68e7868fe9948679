"""A node returns its items."""

from railgraph import construct_from_module, node


@node
def sizes() -> list[int]:
    return [1, 2]


EXPECTED = {"sizes": [1, 2]}
pipeline = construct_from_module(__name__)
