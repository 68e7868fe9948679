"""A TypedDict lacks a key that its reader needs."""

from __future__ import annotations

from typing import (
    TypedDict,
)

from railgraph import (
    construct_from_module,
    node,
)


class Row(TypedDict):
    name: str


class Priced(TypedDict):
    name: str
    price: float


@node
def row() -> Row:
    return {"name": "tea"}


@node
def price(row: Priced) -> float:  # error: type-mismatch
    return row.get("price", 0.5)


pipeline = construct_from_module(__name__)
