"""The reader of an optional output allows `None`."""

from railgraph import construct_from_module, node


@node
def found() -> int | None:
    return None


@node
def shown(found: int | None) -> str:
    return str(found)


EXPECTED = {"shown": "None"}
pipeline = construct_from_module(__name__)
