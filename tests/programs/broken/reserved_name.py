"""A node has a name that LangGraph keeps for itself."""

from railgraph import construct_from_module, node


@node
def configurable() -> bool:  # error: bad-name
    return True


pipeline = construct_from_module(__name__)
