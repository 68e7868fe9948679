"""A node yields its items."""

from collections.abc import Iterator

from railgraph import construct_from_module, node


@node
def sizes() -> Iterator[int]:  # error: bad-signature
    yield from (1, 2)


pipeline = construct_from_module(__name__)
