"""The types and values that the broken and the sound programs share."""

from pydantic import BaseModel


class Section(BaseModel):
    title: str
    text: str
    tags: list[str] = []


class Outline(BaseModel):
    name: str
    sections: list[Section]


class Verdict(BaseModel):
    passed: bool
    reason: str


OUTLINE = Outline(
    name="Manual",
    sections=[Section(title="Setup", text="Plug it in."), Section(title="Care", text="Dry it.")],
)
