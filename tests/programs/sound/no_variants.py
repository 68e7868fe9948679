"""An ensemble has one variant."""

from railgraph import Node, Oracle, construct_from_module

guess = Node("guess", fn=lambda: 4) | Oracle(n=1, merge_fn=max)
EXPECTED = {"guess": 4}
pipeline = construct_from_module(__name__)
