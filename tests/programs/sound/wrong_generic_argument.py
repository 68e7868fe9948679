"""A generic model has the same type argument."""

from typing import Generic, TypeVar

from programs.shapes import OUTLINE, Section
from pydantic import BaseModel

from railgraph import construct_from_module, node

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    rows: list[T]


@node
def page() -> Page[Section]:
    return Page[Section](rows=OUTLINE.sections)


@node
def count(page: Page[Section]) -> int:
    return len(page.rows)


EXPECTED = {"count": 2}
pipeline = construct_from_module(__name__)
