"""The types differ only deep inside."""

from railgraph import construct_from_module, node


@node
def index() -> dict[str, list[tuple[str, int | None]]]:
    return {"a": [("b", None)]}


@node
def count(index: dict[str, list[tuple[str, int]]]) -> int:  # error: type-mismatch
    return len(index)


pipeline = construct_from_module(__name__)
