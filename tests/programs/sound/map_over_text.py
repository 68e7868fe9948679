"""A fan-out takes a list of texts."""

from railgraph import construct_from_module, node


@node
def words() -> list[str]:
    return ["tea", "time"]


@node(map_over="words")
def sizes(word: str) -> int:
    return len(word)


EXPECTED = {"sizes": [3, 4]}
pipeline = construct_from_module(__name__)
