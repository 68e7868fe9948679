"""A node has a name that is free."""

from railgraph import construct_from_module, node


@node
def configured() -> bool:
    return True


EXPECTED = {"configured": True}
pipeline = construct_from_module(__name__)
