"""A node's name reads as a path."""

from railgraph import Node, construct_from_module

first = Node("load.text", fn=lambda: "tea")  # error: bad-name
pipeline = construct_from_module(__name__)
