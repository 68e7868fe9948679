"""Two nodes disagree about the type of an input."""

from railgraph import construct_from_module, node


@node
def doubled(amount: int) -> int:
    return 2 * amount


@node
def shown(amount: str, doubled: int) -> str:  # error: type-mismatch
    return f"{amount} {doubled}"


pipeline = construct_from_module(__name__)
