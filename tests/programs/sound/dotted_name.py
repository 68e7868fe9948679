"""A node's name has a hyphen, which a parameter writes as `_`."""

from railgraph import Node, construct_from_module, node

first = Node("load-text", fn=lambda: "tea")


@node
def loud(load_text: str) -> str:
    return load_text.upper()


EXPECTED = {"loud": "TEA"}
pipeline = construct_from_module(__name__)
