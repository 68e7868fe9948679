"""An async node's body is only its docstring."""

from railgraph import construct_from_module, node


@node
async def noted() -> str:  # error: empty-body
    """Take a note."""


pipeline = construct_from_module(__name__)
