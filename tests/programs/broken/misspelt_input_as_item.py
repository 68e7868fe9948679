"""A misspelt node must not be taken for the fan-out's item."""

from railgraph import construct_from_module, node


@node
def split(text: str) -> list[str]:
    return text.split()


@node
def summary(text: str) -> str:
    return text[0]


@node(map_over="split")
def tag(text: str, sumary: str) -> str:  # error: unknown-input
    return text + sumary


pipeline = construct_from_module(__name__)
