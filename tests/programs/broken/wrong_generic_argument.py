"""A generic model has another type argument."""

from typing import Generic, TypeVar

from programs.shapes import OUTLINE, Section, Verdict
from pydantic import BaseModel

from railgraph import construct_from_module, node

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    rows: list[T]


@node
def page() -> Page[Section]:
    return Page[Section](rows=OUTLINE.sections)


@node
def count(page: Page[Verdict]) -> int:  # error: type-mismatch
    return len(page.rows)


pipeline = construct_from_module(__name__)
