"""Keeps credentials out of text that leaves the library."""

from __future__ import annotations

import itertools
import linecache
import os
import re
import traceback
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

_SUFFIXES = ("_API_KEY", "_TOKEN", "_SECRET", "_ACCESS_KEY")
_WRITTEN = re.compile(r"""\bsk-[\w-]{16,}|(?<=api_key=["'])[^"']+""")
_SECRET_NAME = re.compile(r"key|token|secret|password|authorization", re.IGNORECASE)
_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_MOST_SEARCHED = 64  # a resource may be a large table
SHORTEST = 8  # a placeholder such as "x" or "test" would blank out ordinary words


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """`text` without these secrets, nor those that the environment holds."""
    for secret in sorted({s.strip() for s in (*secrets, *in_environment())}, key=len, reverse=True):
        if len(secret) >= SHORTEST:
            text = text.replace(secret, "[redacted]")
    return text


def in_environment() -> list[str]:
    return [os.environ.get(name, "") for name in os.environ if name.endswith(_SUFFIXES)]


def unless_it_leaks(error: BaseException, secrets: Iterable[str]) -> BaseException | None:
    """`error`, to be a cause. A server may quote the key it rejects, and tracebacks show causes."""
    shown = "".join(
        line for link in _chain(error) for line in traceback.format_exception_only(link)
    )
    return error if redact(shown, secrets) == shown else None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def secrets_in(named: Mapping[Any, object], depth: int = 3) -> list[str]:
    """The passwords of URLs, and the values whose names say that they are credentials."""
    found = []
    for name, held in texts_in(named, depth):
        found += _PASSWORD.findall(held[:2000])
        found += [held.removeprefix("Bearer ")] if _SECRET_NAME.search(str(name)) else []
    return found


def texts_in(named: Mapping[Any, object], depth: int = 3) -> Iterator[tuple[object, str]]:
    """Each with its name, from the first few entries and attributes at each level."""
    for name, held in list(itertools.islice(named.items(), _MOST_SEARCHED)):
        if isinstance(held, str):
            yield name, held
        elif depth and isinstance(held, list | tuple):
            yield from texts_in(dict(enumerate(held[:_MOST_SEARCHED])), depth - 1)
        elif depth and not isinstance(held, type | types.ModuleType):
            inner = held if isinstance(held, dict) else getattr(held, "__dict__", None)
            yield from texts_in(inner, depth - 1) if isinstance(inner, dict) else ()


def quoted_line(file: str, line: int, text: str | None = None) -> str:
    """A line of source for a message, with stars for a key that is written in it."""
    text = linecache.getline(file, line) if text is None else text
    return _WRITTEN.sub(lambda key: "*" * len(key[0]), text.rstrip())
