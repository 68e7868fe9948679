"""Keeps credentials out of text that leaves the library."""

from __future__ import annotations

import os
from collections.abc import Iterable

_SUFFIXES = ("_API_KEY", "_TOKEN", "_SECRET", "_ACCESS_KEY")
_SHORTEST = 8  # a placeholder such as "x" or "test" would blank out ordinary words


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """`text` without these secrets, nor those that the environment holds."""
    from_environment = (value for name, value in os.environ.items() if name.endswith(_SUFFIXES))
    for secret in sorted({s.strip() for s in (*secrets, *from_environment)}, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, "[redacted]")
    return text
