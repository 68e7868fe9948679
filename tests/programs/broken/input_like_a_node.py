"""The first node's parameter is a slip for the other node."""

from railgraph import construct_from_module, node


@node
def summary(reviwer: str) -> str:  # error: unknown-input
    return reviwer


@node
def reviewer() -> str:
    return "editor"


pipeline = construct_from_module(__name__)
