"""A TypedDict lacks only a key that is optional."""

from __future__ import annotations

from typing import (
    NotRequired,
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
    price: NotRequired[float]


@node
def row() -> Row:
    return {"name": "tea"}


@node
def price(row: Priced) -> float:
    return row.get("price", 0.5)


EXPECTED = {"price": 0.5}
pipeline = construct_from_module(__name__)
