"""`inputs=` fills the function's parameters in order."""

from railgraph import Node, construct_from_module

one = Node("one", fn=lambda: 1)
two = Node("two", fn=lambda: 2)
less = Node("less", fn=lambda a, b: a - b, inputs=[two, one])
EXPECTED = {"less": 1}
pipeline = construct_from_module(__name__)
