"""Reads the JSON that an option holds, or that its `@FILE` does."""

from __future__ import annotations

from typing import Any

from railgraph.core.errors import InputError
from railgraph.rows.reading import parse_json, read_text, require_utf8


def read_input(given: str | None) -> object:
    """The value of `--input`."""
    if given is None:
        return {}
    text, what = _text_of(given, "--input")
    try:
        return parse_json(text, what)
    except InputError as error:
        if what.lower().endswith((".jsonl", ".ndjson", ".csv", ".tsv")):
            raise InputError(f"{error}. To run each row, write --batch {what}") from None
        if text.lstrip().startswith(("{", "[")):
            raise
        hint = 'Write an object, such as \'{"name": "value"}\', or @FILE for a file that holds one.'
        raise InputError(f"{error}. {hint}") from None


def read_json(given: str, what: str) -> Any:
    """Any JSON value, or `@` and the file that holds one."""
    text, what = _text_of(given, what)
    try:
        return parse_json(text, what)
    except InputError as error:
        if text.lstrip().startswith(("{", "[", '"')):
            raise
        raise InputError(f'{error}. In JSON, text has double quotes: "like this".') from None


def _text_of(given: str, flag: str) -> tuple[str, str]:
    """A flag's own text or that of its `@FILE`, and what a message calls it."""
    text, what = (read_text(given[1:]), given[1:]) if given.startswith("@") else (given, flag)
    require_utf8(text, what)
    return text, what
