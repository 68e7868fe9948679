"""Two texts side by side, with the lines and the words in which they differ."""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Sequence

from railgraph.inspector.showing import Json, clipped

_AROUND, _MOST_ROWS, _LONGEST_LINE = 3, 60, 1_000
_MOST_MATCHED = 1_000
"""Of lines or words. Matching takes quadratic time, so more are paired by their places."""


def rows_of(left: Sequence[str], right: Sequence[str]) -> list[Json]:
    """Side by side. A row has the lines of both, in pieces that are alike and differ by turns."""
    rows: list[Json] = []
    codes = _matched(left, right)
    for place, (is_alike, ours, theirs) in enumerate(codes):
        if len(rows) >= _MOST_ROWS:
            return [*rows, {"note": "More lines differ"}]
        if is_alike:
            head, tail = _AROUND * (place > 0), _AROUND * (place < len(codes) - 1)
            same = [
                {"same": clipped(one, _LONGEST_LINE)}
                for one in (*ours[:head], *ours[max(head, len(ours) - tail) :])
            ]
            if (hidden := len(ours) - len(same)) > 0:
                same.insert(head, {"note": f"{hidden:,} line{'s' * (hidden > 1)} alike"})
            rows += same
        else:
            lines = itertools.islice(itertools.zip_longest(ours, theirs), _MOST_ROWS)
            rows += [{"sides": _pieces(one, other)} for one, other in lines]
            rows += [{"note": "More lines differ"}] * (max(len(ours), len(theirs)) > _MOST_ROWS)
    return rows


def _pieces(left: str | None, right: str | None) -> list[list[str] | None]:
    if left is None or right is None:
        return [None if one is None else [clipped(one, _LONGEST_LINE)] for one in (left, right)]
    if max(len(left), len(right)) > _LONGEST_LINE:  # show it from where it begins to differ
        start = max(_common(left, right) - 80, 0)
        left, right = ("…" * bool(start) + clipped(s[start:], _LONGEST_LINE) for s in (left, right))
    codes = _matched(*(re.findall(r"\d+\.\d+|\w+|\W", one) for one in (left, right)))
    lead = [] if not codes or codes[0][0] else [""]
    ours, theirs = ["".join(one) for _, one, _ in codes], ["".join(one) for _, _, one in codes]
    return [lead + ours, lead + theirs]


def _matched(
    left: Sequence[str], right: Sequence[str]
) -> list[tuple[bool, Sequence[str], Sequence[str]]]:
    """Stretches that are alike and differ by turns."""
    head = _common(left, right)
    tail = _common(left[head:][::-1], right[head:][::-1])
    ours, theirs = left[head : len(left) - tail], right[head : len(right) - tail]
    middle: list[tuple[bool, Sequence[str], Sequence[str]]]
    if max(len(ours), len(theirs)) <= _MOST_MATCHED:
        codes = difflib.SequenceMatcher(None, ours, theirs).get_opcodes()
        middle = [(tag == "equal", ours[a:b], theirs[c:d]) for tag, a, b, c, d in codes]
    else:
        places = range(max(len(ours), len(theirs)))
        runs = itertools.groupby(places, lambda at: ours[at : at + 1] == theirs[at : at + 1])
        spans = ((is_alike, [*some]) for is_alike, some in runs)
        middle = [
            (same, ours[at[0] : at[-1] + 1], theirs[at[0] : at[-1] + 1]) for same, at in spans
        ]
    ending = left[len(left) - tail :]
    found = [(True, left[:head], left[:head]), *middle, (True, ending, ending)]
    return [one for one in found if one[1] or one[2]]


def _common(left: Sequence[str], right: Sequence[str]) -> int:
    pairs = enumerate(zip(left, right, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(left), len(right)))
