"""Where in the user's code a thing was written.

A `Source` is cheap to make. The file is parsed only when a diagnostic needs an exact position.
"""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import threading
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any

Definition = ast.FunctionDef | ast.AsyncFunctionDef

_parsing = threading.RLock()


def parse(text: str, mode: str = "exec") -> Any:
    """Before Python 3.11.8 and 3.12.2, two threads in `ast.parse` can raise a `SystemError`."""
    with _parsing:
        return ast.parse(text, mode=mode)


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of one line. Columns count characters from 0."""

    line: int
    start: int = 0
    end: int = 0
    path: str = ""
    """In a spec, the keys that lead here."""
    text: str | None = None
    """The line, if it is not to be read from the file."""


@dataclass(frozen=True, slots=True)
class Source:
    """A definition or a call, and optionally the part of it that is meant."""

    file: str
    line: int
    parts: tuple[str, ...] = ()

    @classmethod
    def of_frame(cls, frame: FrameType) -> Source:
        return cls(frame.f_code.co_filename, frame.f_lineno)

    @classmethod
    def of_function(cls, function: object) -> Source | None:
        code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
        return None if code is None else cls(code.co_filename, code.co_firstlineno)

    def parameter(self, name: str) -> Source:
        return replace(self, parts=(f"({name}", "inputs=", "fn="))

    def keyword(self, *names: str) -> Source:
        """Point at the first of these keyword arguments that is written out."""
        return replace(self, parts=tuple(f"{name}=" for name in names))

    def returns(self) -> Source:
        return replace(self, parts=("->", "outputs="))

    def statement(self) -> Definition | ast.Call | None:
        """The function that is defined on this line, or else the call that starts on it."""
        return _index("".join(linecache.getlines(self.file))).get(self.line)

    def lambdas(self) -> list[ast.Lambda]:
        """Those that start on this line."""
        found = _lambdas("".join(linecache.getlines(self.file)))
        return [one for one in found if one.lineno == self.line]

    def span(self) -> Span:
        statement = self.statement()
        if statement is None:
            return Span(self.line)
        found = _parts(statement)
        for part in self.parts:
            if part in found:
                return self._span_of(found[part])
        if isinstance(statement, ast.Call):
            return self._span_of(statement.func)
        text = linecache.getline(self.file, statement.lineno)
        start = text.find(statement.name, text.find("def ") + 3)
        return Span(statement.lineno, start, start + len(statement.name))

    def _span_of(self, node: ast.expr | ast.arg | ast.keyword) -> Span:
        # The parser counts columns in UTF-8 bytes.
        raw = linecache.getline(self.file, node.lineno).rstrip().encode()
        start = len(raw[: node.col_offset].decode())
        if isinstance(node, ast.arg):
            return Span(node.lineno, start, start + len(node.arg))
        stop = node.end_col_offset if node.end_lineno == node.lineno else len(raw)
        return Span(node.lineno, start, len(raw[:stop].decode()))


def imported_for_typing(file: str) -> set[str]:
    """The names that a file imports under `if TYPE_CHECKING:`."""
    return {
        (alias.asname or alias.name).partition(".")[0]
        for block in ast.walk(_parse("".join(linecache.getlines(file))))
        if isinstance(block, ast.If) and "TYPE_CHECKING" in ast.unparse(block.test)
        for statement in ast.walk(block)
        if isinstance(statement, ast.Import | ast.ImportFrom)
        for alias in statement.names
    }


@functools.lru_cache(maxsize=16)
def _parse(text: str) -> ast.Module:
    try:
        tree: ast.Module = parse(text)
        return tree
    except (SyntaxError, ValueError):  # a prompt file, or source that changed after its import
        return ast.Module(body=[], type_ignores=[])


@functools.lru_cache(maxsize=16)
def _index(text: str) -> dict[int, Definition | ast.Call]:
    index: dict[int, Definition | ast.Call] = {}
    for node in ast.walk(_parse(text)):
        if isinstance(node, Definition):
            for line in (node.lineno, *(decorator.lineno for decorator in node.decorator_list)):
                index[line] = node
        elif isinstance(node, ast.Call):
            index.setdefault(node.lineno, node)
    return index


@functools.lru_cache(maxsize=16)
def _lambdas(text: str) -> list[ast.Lambda]:
    return [node for node in ast.walk(_parse(text)) if isinstance(node, ast.Lambda)]


def _parts(statement: Definition | ast.Call) -> dict[str, ast.expr | ast.arg | ast.keyword]:
    parts: dict[str, ast.expr | ast.arg | ast.keyword] = {}
    calls: list[ast.expr] = [statement] if isinstance(statement, ast.Call) else []
    if isinstance(statement, Definition):
        calls = statement.decorator_list
        parts |= {f"({a.arg}": a for a in ast.walk(statement.args) if isinstance(a, ast.arg)}
        if statement.returns is not None:
            parts["->"] = statement.returns
    for call in calls:
        for node in ast.walk(call):
            if isinstance(node, ast.keyword):
                parts.setdefault(f"{node.arg}=", node)
    return parts
