"""A node names a function that is not given."""

from railgraph import Node, construct_from_module

OPTIONS = {"functions": {"shout": lambda text: text.upper()}}
loud = Node("loud", fn="yell", outputs=str)  # error: missing-function
pipeline = construct_from_module(__name__)
