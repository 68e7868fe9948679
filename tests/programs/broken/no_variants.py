"""An ensemble has no variants."""

from railgraph import Node, Oracle, construct_from_module

guess = Node("guess", fn=lambda: 4) | Oracle(n=0, merge_fn=max)  # error: bad-option
pipeline = construct_from_module(__name__)
