"""A scripted node may name a type that is imported only for type checkers."""

from __future__ import annotations

from typing import (
    TYPE_CHECKING,
)

from railgraph import (
    construct_from_module,
    node,
)

if TYPE_CHECKING:
    from decimal import Decimal


@node
def price(amount: Decimal | int) -> Decimal | int:
    return amount * 2


INPUT = {"amount": 2}
EXPECTED = {"price": 4}
pipeline = construct_from_module(__name__)
