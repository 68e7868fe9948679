"""An identifier is given where one is wanted."""

from typing import NewType

from railgraph import construct_from_module, node

OrderId = NewType("OrderId", str)


@node
def order() -> OrderId:
    return OrderId("a1")


@node
def link(order: OrderId) -> str:
    return f"/orders/{order}"


EXPECTED = {"link": "/orders/a1"}
pipeline = construct_from_module(__name__)
