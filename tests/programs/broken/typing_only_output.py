"""A model is asked for a type that is imported only for type checkers."""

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


@node(prompt="Name a price.", model="fast")
def price() -> Decimal: ...  # error: unknown-type


pipeline = construct_from_module(__name__)
