"""Two nodes need each other."""

from railgraph import construct_from_module, node


@node
def draft(review: str) -> str:  # error: cycle
    return review


@node
def review(draft: str) -> str:
    return draft.upper()


pipeline = construct_from_module(__name__)
