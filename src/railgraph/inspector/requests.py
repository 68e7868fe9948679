"""What the page may ask for, and ask to be done."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, Field, FiniteFloat, Json

from railgraph.core.answers import Answer, Approve, Edit, Reject
from railgraph.core.codec.writer import DEEPEST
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


class OfRun(Nothing):
    run: Name


class Part(OfRun):
    start: Count = 0


class OfStep(OfRun):
    step: str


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
        return parse_json(self.text, "the value", DEEPEST) if self.is_json else self.text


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
