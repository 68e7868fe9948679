"""An async node does nothing, and says so."""

from railgraph import construct_from_module, node


@node
async def noted() -> None:
    """Take a note."""


EXPECTED = {"noted": None}
pipeline = construct_from_module(__name__)
