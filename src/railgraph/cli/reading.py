"""Reads the text and the JSON that a user hands over, within stated limits."""

from __future__ import annotations

import contextlib
import io
import re
import sys
from pathlib import Path
from typing import Any

from railgraph.core.errors import InputError
from railgraph.core.parsing import parse_json

MOST_BYTES = 64 * 2**20

_NOT_UTF8 = re.compile(r"[\udc80-\udcff]")


def read_text(name: str) -> str:
    """A file's text, or that of standard input for `-`.

    Bytes that are not UTF-8 are kept for `require_utf8` to refuse, so they spoil only their row.
    """
    try:
        stdin = name == "-"
        with (
            contextlib.nullcontext(sys.stdin.buffer)
            if stdin
            else Path(name).expanduser().open("rb")
        ) as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}") from None
    if len(data) > MOST_BYTES:
        raise InputError(f"{name} is larger than the limit of {MOST_BYTES // 2**20} MiB")
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "surrogateescape").read()


def require_utf8(text: str, what: str) -> None:
    if _NOT_UTF8.search(text):
        raise InputError(f"{what} is not UTF-8 text; save the file as UTF-8")
    if "\x00" in text:
        raise InputError(f"{what} holds a NUL character; remove it, or save the file as UTF-8")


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
