"""Any text is given where an identifier is wanted."""

from typing import NewType

from railgraph import construct_from_module, node

OrderId = NewType("OrderId", str)


@node
def order() -> str:
    return OrderId("a1")


@node
def link(order: OrderId) -> str:  # error: type-mismatch
    return f"/orders/{order}"


pipeline = construct_from_module(__name__)
