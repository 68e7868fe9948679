"""A node names a function that `compile` is given."""

from railgraph import Node, construct_from_module

OPTIONS = {"functions": {"shout": lambda text: text.upper()}}
loud = Node("loud", fn="shout", outputs=str)
INPUT = "tea"
EXPECTED = {"loud": "TEA"}
pipeline = construct_from_module(__name__)
