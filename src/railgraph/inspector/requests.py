"""What the page may ask for, and ask to be done."""

from __future__ import annotations

import contextlib
import json
from decimal import Decimal, InvalidOperation
from typing import Annotated, Literal

from pydantic import BaseModel, Field, FiniteFloat, Json

from railgraph.core.answers import Answer, Approve, Edit, Reject
from railgraph.core.codec.writer import DEEPEST
from railgraph.core.errors import InputError
from railgraph.core.showing import one_line
from railgraph.rows.reading import parse_json
from railgraph.runs.records import RunStatus

Count = Annotated[int, Field(ge=0, le=10**9)]
Name = Annotated[str, Field(max_length=1_000, pattern=r"^[^\x00]*$")]
"""PostgreSQL takes no NUL."""


class Nothing(BaseModel, extra="forbid"):
    pass


class Page(Nothing):
    after_time: FiniteFloat | None = None
    after_id: Name = ""

    @property
    def after(self) -> tuple[float, str] | None:
        return None if self.after_time is None else (self.after_time, self.after_id)


class Filters(Page):
    status: RunStatus | None = None
    pipeline: Name = ""
    id: Name = ""
    """Any part of it, in either case."""
    age: FiniteFloat | None = Field(None, gt=0)
    """The most seconds since it began."""


class Asking(Page):
    also: Json[list[Name]] = []
    """The runs with an answer that is being written, on whichever page they are by now."""


class OfRun(Nothing):
    run: Name


class Part(OfRun):
    start: Count = 0


class OfStep(OfRun):
    step: str


class Editing(OfRun):
    """The value of a question, or else the output of a step."""

    question: str = ""
    step: str = ""


class Rows(OfRun):
    step: str = ""
    find: str = ""
    opened: Json[dict[str, Count]] = {}


class Both(Part):
    other: Name
    only: bool = False
    """Whether steps that are alike are left out."""


class Typed(Nothing):
    """A value as it was typed, so that no number in it has been through a browser's parser."""

    text: str
    is_json: bool

    def read(self) -> object:
        if not self.is_json:
            return self.text
        value = parse_json(self.text, "the value", DEEPEST)
        json.loads(self.text, parse_float=_require_exact)
        return value


def _require_exact(number: str) -> None:
    with contextlib.suppress(InvalidOperation):  # an exponent that not even a Decimal holds
        if Decimal(number) == Decimal(repr(float(number))):
            return
    raise InputError(
        f"the number {one_line(number, 60)} would become {float(number)}; round it, or, for a "
        "Decimal, put it in quotes"
    )


class Answering(OfRun):
    questions: list[str] = Field(min_length=1)
    verdict: Literal["approve", "reject", "edit"]
    reason: str = ""
    value: Typed = Typed(text="", is_json=True)

    def answer(self) -> Answer:
        if self.verdict == "edit":
            return Edit(self.value.read())
        return Approve() if self.verdict == "approve" else Reject(self.reason)


class Resuming(OfRun):
    revision: int


class Forking(OfStep):
    fork_id: Name
    value: Typed | None = None
    accepted: list[str] = []
