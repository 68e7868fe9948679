"""`inputs=` lists more than the function takes."""

from railgraph import Node, construct_from_module

one = Node("one", fn=lambda: 1)
two = Node("two", fn=lambda: 2)
less = Node("less", fn=lambda a: -a, inputs=[two, one])  # error: bad-signature
pipeline = construct_from_module(__name__)
