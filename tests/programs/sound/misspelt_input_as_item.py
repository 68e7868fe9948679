"""The item may share its name with an input."""

from railgraph import construct_from_module, node


@node
def split(text: str) -> list[str]:
    return text.split()


@node
def summary(text: str) -> str:
    return text[0]


@node(map_over="split")
def tag(text: str, summary: str) -> str:
    return text + summary


INPUT = {"text": "a b"}
EXPECTED = {"tag": ["aa", "ba"]}
pipeline = construct_from_module(__name__)
