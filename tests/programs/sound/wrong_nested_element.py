"""The types agree all the way down."""

from collections.abc import Sequence

from railgraph import construct_from_module, node


@node
def index() -> dict[str, list[tuple[str, int | None]]]:
    return {"a": [("b", None)]}


@node
def count(index: dict[str, Sequence[tuple[str, int | None]]]) -> int:
    return len(index)


EXPECTED = {"count": 1}
pipeline = construct_from_module(__name__)
