"""A model is asked for a class that JSON cannot hold."""

from railgraph import construct_from_module, node


class Point:
    x: int


@node(prompt="Pick a point.", model="fast")
def point() -> Point: ...  # error: unsupported-output


pipeline = construct_from_module(__name__)
