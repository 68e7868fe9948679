import enum
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, NotRequired, TypedDict, TypeVar

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, TypeAdapter

from railgraph.ir.compat import fits

T = TypeVar("T")


class Animal(BaseModel):
    name: str


class Cat(Animal):
    pass


class Page(BaseModel, Generic[T]):
    items: list[T]


@dataclass
class Box(Generic[T]):
    held: T


class Named(TypedDict):
    name: str


class Aged(TypedDict):
    name: str
    age: NotRequired[int]


class Tree(TypedDict):
    children: list["Tree"]


class Bush(TypedDict):
    children: list["Bush"]


class Side(enum.Enum):
    LEFT = 1
    RIGHT = 2


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        (Cat, Animal),
        (int, float),
        (int, int | None),
        (Literal["a"], Literal["a", "b"]),
        (Literal["a", "b"], str),
        (Literal[Side.LEFT], Side),
        (list[Cat], list[Animal]),
        (list[Cat], Sequence[Animal | None]),
        (dict[str, list[Cat]], Mapping[str, Iterable[Animal]]),
        (tuple[int, int], tuple[int, ...]),
        (Page[Cat], Page[Animal]),
        (Box[Cat], Box[Animal]),
        (Annotated[Cat, "note"], Animal),
    ],
    ids=str,
)
def test_a_type_fits_a_wider_one_and_not_the_other_way(narrow, wide):
    assert fits(narrow, wide)
    assert not fits(wide, narrow)


@pytest.mark.parametrize(
    ("one", "other"),
    [(Any, Cat), (list, list[int]), (bool, Literal[True, False]), (Tree, Bush), (Named, Aged)],
    ids=str,
)
def test_some_types_fit_both_ways(one, other):
    assert fits(one, other)
    assert fits(other, one)


LEAVES = st.sampled_from([int, str, float, type(None), Literal["a"], Literal["a", "b"], Side])
TYPES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        inner.map(lambda held: list[held]),
        inner.map(lambda held: dict[str, held]),
        inner.map(lambda held: tuple[held, ...]),
        st.tuples(inner, inner).map(lambda pair: tuple[pair]),
        st.tuples(inner, inner).map(lambda pair: pair[0] | pair[1]),
    ),
    max_leaves=3,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(TYPES, min_size=6, max_size=6), st.data())
def test_a_value_of_a_type_is_valid_wherever_the_type_fits(types, data):
    source, *others = types
    value = data.draw(st.from_type(source))
    assert fits(source, source | others[0])
    for wanted in [*others, source | others[0]]:
        if fits(source, wanted):
            TypeAdapter(wanted).validate_python(value, strict=True)
