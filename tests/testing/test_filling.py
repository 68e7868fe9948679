"""FillingModel, over many types."""

import datetime
import enum
import ipaddress
import random
import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypedDict, TypeVar

import pydantic
import pytest
from pydantic import AfterValidator, BaseModel, Field, model_validator

from railgraph.core.contracts import Contract
from railgraph.core.errors import ConfigError
from railgraph.core.settings import Settings
from railgraph.models.resolve import Models
from railgraph.models.structured import request_for
from railgraph.testing import FillingModel
from railgraph.testing.patterns import matching

T = TypeVar("T")


def fill(hint, seed=0, prompt="Go."):
    model = Models(FillingModel(seed), Settings()).connect(None)
    request = request_for(model, Contract(hint))
    return request.form.read(request.chat.invoke(prompt).text)


class Size(enum.IntEnum):
    S = 1
    M = 2
    L = 3


class Box(BaseModel, Generic[T]):
    held: T = Field(alias="Held")


class Sum(BaseModel):
    left: "Sum | int"
    right: "list[Sum]"
    named: "dict[str, Sum]"


class Span(BaseModel):
    start: int
    end: int

    @model_validator(mode="after")
    def ordered(self):
        if self.end <= self.start:
            raise ValueError("backwards")
        return self


class Point(NamedTuple):
    x: float
    y: float


class Row(TypedDict):
    size: Size


@dataclass
class Item:
    id: int
    name: str
    size: Size
    note: str | None = None


def only(word):
    def check(value):
        if value != word:
            raise ValueError("not the word")
        return value

    return AfterValidator(check)


TYPES = [
    *(str, int, float, bool, bytes, None, Any, dict, list, Decimal, Path, Size, Point, Row, Item),
    *(datetime.date, datetime.time, datetime.timedelta, datetime.datetime, ipaddress.IPv4Address),
    *(pydantic.UUID4, pydantic.UUID1, pydantic.HttpUrl, pydantic.NegativeInt, pydantic.JsonValue),
    *(pydantic.NaiveDatetime, pydantic.FutureDate, Sum, Span, Box[list[Box[int]]]),
    *(tuple[int, str], tuple[int, ...], frozenset[str], dict[int, bool], dict[Size, str]),
    dict[Literal["a", "b"], datetime.date],
    Annotated[float, Field(gt=0, lt=0.001)],
    Annotated[float, Field(ge=0, le=1)],
    Annotated[int, Field(gt=10, lt=20, multiple_of=7)],
    Annotated[int, Field(ge=5, le=5)],
    Annotated[Decimal, Field(gt=0, max_digits=4, decimal_places=2)],
    Annotated[str, Field(max_length=1)],
    Annotated[str, Field(min_length=50)],
    Annotated[str, Field(pattern=r"^[A-Z]{3}-\d{4}$")],
    Annotated[str, Field(pattern=r"^\p{Lu}[\p{L} ]+$", min_length=20, max_length=30)],
    Annotated[str, Field(examples=["sesame"]), only("sesame")],
    Annotated[list[bool], Field(min_length=5)],
    Annotated[set[int], Field(min_length=150)],
    Annotated[dict[str, int], Field(min_length=5, max_length=5)],
]


@pytest.mark.parametrize("hint", TYPES, ids=lambda hint: str(hint)[:60])
def test_a_valid_value_is_found_and_is_repeatable(hint):
    for seed in range(5):
        value = fill(hint, seed)
        Contract(hint).coerce(value)
        assert fill(hint, seed) == value


def test_each_field_differs_between_the_items_of_a_list():
    for seed in range(50):
        items = fill(list[Item], seed)
        assert len(items) >= 2
        for name in ("id", "name", "size", "note"):
            assert len({getattr(item, name) for item in items}) == len(items)


def test_many_items_with_validators_are_filled():
    assert len(fill(Annotated[list[Span], Field(min_length=30)])) == 30


def test_the_seed_and_the_prompt_change_the_value():
    assert len({fill(str), fill(str, seed=1), fill(str, prompt="Again.")}) == 3


def test_a_validator_that_cannot_be_guessed_is_explained():
    with pytest.raises(ConfigError, match=r"not the word.*examples="):
        fill(Annotated[str, only("sesame")])


def test_outside_a_pipeline_it_gives_text():
    assert FillingModel().invoke("hi").text.startswith("text ")


@pytest.mark.parametrize(
    "pattern",
    [r"(ab|c)+\1", r"[^a-z\d]{2,}", r"\w+@\w+\.(com|org)", r"(?:x.)?\S\s[^q]*?", r"[ä-ü]+"],
)
def test_patterns_are_matched(pattern):
    for seed in range(50):
        assert re.fullmatch(pattern, matching(pattern, random.Random(seed)))
