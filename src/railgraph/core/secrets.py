"""Keeps credentials out of text that leaves the library."""

from __future__ import annotations

import linecache
import os
import re
from collections.abc import Iterable, Mapping

_SUFFIXES = ("_API_KEY", "_TOKEN", "_SECRET", "_ACCESS_KEY")
_WRITTEN = re.compile(r"""\bsk-[\w-]{16,}|(?<=api_key=["'])[^"']+""")
_SECRET_NAME = re.compile(r"key|token|secret|password|authorization", re.IGNORECASE)
SHORTEST = 8  # a placeholder such as "x" or "test" would blank out ordinary words


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """`text` without these secrets, nor those that the environment holds."""
    from_environment = (value for name, value in os.environ.items() if name.endswith(_SUFFIXES))
    for secret in sorted({s.strip() for s in (*secrets, *from_environment)}, key=len, reverse=True):
        if len(secret) >= SHORTEST:
            text = text.replace(secret, "[redacted]")
    return text


def secrets_in(named: Mapping[str, object]) -> list[str]:
    """The values whose names say that they are credentials."""
    found = (held for name, held in named.items() if _SECRET_NAME.search(name))
    return [held.removeprefix("Bearer ") for held in found if isinstance(held, str)]


def quoted_line(file: str, line: int, text: str | None = None) -> str:
    """A line of source for a message, with stars for a key that is written in it."""
    text = linecache.getline(file, line) if text is None else text
    return _WRITTEN.sub(lambda key: "*" * len(key[0]), text.rstrip())
