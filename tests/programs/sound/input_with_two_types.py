"""Two nodes share an input."""

from railgraph import construct_from_module, node


@node
def doubled(amount: int) -> int:
    return 2 * amount


@node
def shown(amount: int, doubled: int) -> str:
    return f"{amount} {doubled}"


INPUT = {"amount": 2}
EXPECTED = {"shown": "2 4"}
pipeline = construct_from_module(__name__)
