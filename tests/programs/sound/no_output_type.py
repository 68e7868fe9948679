"""A node asks its model for plain text."""

from railgraph import construct_from_module, node


@node(prompt="Name the manual.", model="fast")
def name() -> str: ...


EXPECTED = {"name": str}
pipeline = construct_from_module(__name__)
