from __future__ import annotations

import enum
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal, NamedTuple, NotRequired, Protocol, TypedDict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, field_validator

from railgraph.core.contracts import Contract, MismatchError
from railgraph.core.values import as_text, isolated, jsonable


class Colour(enum.Enum):
    RED = "red"


class Cents(BaseModel):
    amount: int

    @field_validator("amount")
    @classmethod
    def scale(cls, amount):
        return amount * 100


@dataclass
class Tree:
    size: int
    branches: list[Tree]


class Row(TypedDict):
    name: str
    note: NotRequired[str]


class Span(NamedTuple):
    start: int
    end: int


class Readable(Protocol):
    def read(self) -> str: ...


HINTS = [int, str, bool, date, Colour, Row, Span, Literal["a", 1], int | None, set[int]]
HINTS += [list[Row], dict[str, list[int]], tuple[int, str], tuple[date, ...]]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.sampled_from(HINTS).flatmap(lambda h: st.tuples(st.just(h), st.from_type(h))))
def test_a_value_passes_its_own_type_and_comes_back_from_json(pair):
    hint, value = pair
    contract = Contract(hint)
    assert contract.check(value) == value
    assert contract.coerce(jsonable(value)) == value


@pytest.mark.parametrize(
    ("hint", "value", "words"),
    [
        (int, "3", "valid integer"),
        (Colour, "red", "Colour"),
        (Row, {"note": "n"}, "name: Field required"),
        (Tree, Tree(1, [Tree("2", [])]), "size"),
        (list[Annotated[int, Field(gt=0)]], [1, 0], "1: Input should be greater than 0"),
    ],
)
def test_a_check_parses_nothing_and_says_where_the_flaw_is(hint, value, words):
    with pytest.raises(MismatchError, match=words):
        Contract(hint).check(value)


def test_a_validator_is_not_run_twice():
    price = Cents(amount=5)
    for hint, value in [(Cents, price), (dict[str, list[Cents | None]], {"a": [price]})]:
        assert Contract(hint).check(value) == Contract(hint).coerce(value) == value
    assert price.amount == 500


def test_a_type_that_pydantic_does_not_know_is_checked_as_far_as_it_can_be():
    assert Contract(Readable).check("anything") == "anything"
    with pytest.raises(MismatchError, match="Event"):
        Contract(threading.Event).check("anything")


def test_what_cannot_be_copied_is_shared_and_the_rest_is_not():
    original = {"lock": threading.Lock(), "items": [1]}
    copy = isolated(original)
    copy["items"].append(2)
    assert copy["lock"] is original["lock"]
    assert original["items"] == [1]


def test_text_stays_text_and_anything_else_is_json():
    assert as_text('say "é"') == 'say "é"'
    assert as_text([Colour.RED, date(2020, 1, 2), None, "é"]) == '["red", "2020-01-02", null, "é"]'


def test_an_iterable_is_checked_whole_and_can_be_read_twice():
    class Series(BaseModel):
        points: Iterable[int]

    assert Contract(Iterable[float]).check([1, 2]) == [1.0, 2.0]
    assert Contract(list[Series]).from_json('[{"points": [1, 2]}]')[0].points == [1, 2]
    with pytest.raises(MismatchError, match="valid integer"):
        Contract(Iterable[int]).check(["a"])
