"""A later node needs both of the earlier ones."""

from railgraph import construct_from_module, node


@node
def draft(topic: str) -> str:
    return topic


@node
def review(draft: str) -> str:
    return draft.upper()


@node
def final(draft: str, review: str) -> str:
    return draft + review


INPUT = {"topic": "a"}
EXPECTED = {"final": "aA"}
pipeline = construct_from_module(__name__)
