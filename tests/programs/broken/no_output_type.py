"""A node does not say what to ask its model for."""

from railgraph import construct_from_module, node


@node(prompt="Name the manual.", model="fast")
def name(): ...  # error: missing-output-type


pipeline = construct_from_module(__name__)
