"""An output may be `None`, and its reader does not allow that."""

from railgraph import construct_from_module, node


@node
def found() -> int | None:
    return None


@node
def shown(found: int) -> str:  # error: type-mismatch
    return str(found)


pipeline = construct_from_module(__name__)
