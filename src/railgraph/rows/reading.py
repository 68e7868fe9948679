"""Reads the text and the JSON that a user hands over, within stated limits."""

from __future__ import annotations

import contextlib
import io
import json
import re
import sys
from pathlib import Path
from typing import Any, NoReturn

from railgraph.core.errors import InputError

MOST_BYTES = 64 * 2**20
DEEPEST = 64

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


def parse_json(text: str, what: str, deepest: int = DEEPEST) -> Any:
    too_deep = InputError(f"{what} is nested deeper than the limit of {deepest} levels")
    try:
        value = json.loads(text, object_pairs_hook=without_twins, parse_constant=_refuse_constant)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        problem = f"{error.msg.removesuffix(' at')} at {line}column {error.colno}"
        raise InputError(f"{what} is not valid JSON: {problem}") from None
    except ValueError as error:
        raise InputError(f"{what} is not valid JSON: {str(error).partition(';')[0]}") from None
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(deepest + 1):
        holders = [held for held in level if isinstance(held, dict | list)]
        if not holders:
            return value
        level = [held for one in holders for held in (one.values() if type(one) is dict else one)]
    raise too_deep


def without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook`. Of a key that appears twice, `json` would drop one value."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key `{key[:80]}` appears twice")
        found[key] = value
    return found


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON number")
