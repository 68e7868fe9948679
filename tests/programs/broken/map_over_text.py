"""A fan-out would take a text apart, letter by letter."""

from railgraph import construct_from_module, node


@node
def words() -> str:
    return "tea time"


@node(map_over="words")  # error: not-a-collection
def sizes(word: str) -> int:
    return len(word)


pipeline = construct_from_module(__name__)
