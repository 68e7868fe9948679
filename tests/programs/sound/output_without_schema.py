"""A model is asked for a dataclass."""

from dataclasses import dataclass

from railgraph import construct_from_module, node


@dataclass
class Point:
    x: int


@node(prompt="Pick a point.", model="fast")
def point() -> Point: ...


EXPECTED = {"point": Point}
pipeline = construct_from_module(__name__)
