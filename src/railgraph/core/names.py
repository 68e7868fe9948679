"""Finding the name that someone meant to write."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator

_MOST_COMPARED = 10_000
"""Pairs of characters. A search for a merely similar name takes time in proportion."""


def near_misses(name: str, known: Iterable[str]) -> Iterator[str]:
    """The known names that are a slip of the keyboard away from `name`."""
    plain = _plain(name)
    for candidate in known:
        other = _plain(candidate)
        longest = max(len(plain), len(other))
        if _within(plain, other, edits=0 if longest < 4 else 1 if longest < 8 else 2):
            yield candidate


def suggest(name: str, known: Iterable[str], otherwise: str = "the names here are") -> str:
    """A sentence that offers the closest known name, or else lists them."""
    names = list(known)
    compared = names if len(name) * sum(map(len, names)) <= _MOST_COMPARED else []
    if close := [*near_misses(name, names)] or difflib.get_close_matches(name, compared, n=1):
        return f"did you mean `{close[0]}`?"
    return f"{otherwise} {listed(names)}." if names else "there are none to choose from."


def listed(names: Iterable[object], most: int = 8) -> str:
    shown = [f"`{name}`" for name in names]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def _within(a: str, b: str, edits: int) -> bool:
    """Whether this many insertions, deletions, replacements or swaps turn `a` into `b`."""
    if a == b:
        return True
    if edits == 0 or abs(len(a) - len(b)) > edits:
        return False
    while a and b and a[0] == b[0]:
        a, b = a[1:], b[1:]
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])]
    if a[:2] == b[:2][::-1]:
        rests.append((a[2:], b[2:]))
    return any(_within(x, y, edits - 1) for x, y in rests)


def bare_text(name: str) -> str:
    """The text itself, of a member of a `(str, Enum)` too, whose `str` is `"Class.member"`."""
    return str.__str__(name)
