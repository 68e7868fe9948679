"""A spec as a tree that knows its lines, the places in it, and the problems found there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from railgraph.core.diagnostics import Code, Diagnostic
from railgraph.core.errors import CompileError
from railgraph.core.source import Source, Span
from railgraph.pipeline.spec import limits

_WIDEST_QUOTE = 200


@dataclass(frozen=True, slots=True)
class Item:
    """A scalar, a list of items or a dict of them. Those that came as a dict are on line 0."""

    value: Any
    span: Span = field(default=Span(0))
    spelling: str | None = None
    """How an unquoted YAML scalar was written, which is what it means where text is expected."""


@dataclass(frozen=True, slots=True)
class Place(Source):
    """An item of a spec. The verifier asks it for keywords, as it would a call in Python."""

    path: str = ""
    item: Item = field(default=Item(None), compare=False, repr=False)
    lines: Sequence[str] = field(default=(), compare=False, repr=False)

    def at(self, key: str | int) -> Place:
        """The place of a key or an index, or this one if the key is not written."""
        held: Any = self.item.value
        if isinstance(key, str) and not (isinstance(self.item.value, dict) and key in held):
            return self
        return replace(self, line=held[key].span.line, path=joined(self.path, key), item=held[key])

    def keyword(self, *names: str) -> Place:
        return next((found for name in names if (found := self.at(name)) is not self), self)

    def parameter(self, name: str) -> Place:
        return self.keyword("inputs", "fn")

    def returns(self) -> Place:
        return self.keyword("outputs")

    def statement(self) -> None:
        return None

    def rest_of_line(self) -> str:
        """What follows a value that ends on the line of its key."""
        return self.lines[self.line - 1][self.item.span.end :] if self.line else ""

    def span(self) -> Span:
        text = self.lines[self.line - 1] if 0 < self.line <= len(self.lines) else ""
        return replace(self.item.span, path=self.path, text=text * (len(text) <= _WIDEST_QUOTE))


def joined(path: str, key: str | int) -> str:
    return f"{path}[{key}]" if isinstance(key, int) else f"{path}{path and '.'}{key[:80]}"


class Problems:
    """What is wrong with a spec's own text."""

    def __init__(self) -> None:
        self.found: list[Diagnostic] = []

    def add(self, at: Source, code: Code, message: str, hint: str) -> None:
        self.found.append(Diagnostic.at(at, code, message, hint))
        if len(self.found) == limits.PROBLEMS:
            message = f"the spec has {limits.PROBLEMS} problems, so the rest of it was not read"
            self.stop(at, "over-limit", message, "mend these first.")

    def stop(self, at: Source, code: Code, message: str, hint: str) -> NoReturn:
        """Note a problem after which nothing more can be read."""
        raise CompileError([*self.found, Diagnostic.at(at, code, message, hint)]) from None
