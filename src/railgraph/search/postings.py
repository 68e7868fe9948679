"""An inverted index that can change between searches at no cost to the next one."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Scores: TypeAlias = "NDArray[np.float64]"


class Postings:
    """For each term, the rows that have it, in order, and its weight in each."""

    def __init__(self) -> None:
        self._lists: dict[str, tuple[array[int], array[float]]] = {}

    def add(self, row: int, weights: Mapping[str, float]) -> None:
        for term, weight in weights.items():
            if term not in self._lists:
                self._lists[term] = array("q"), array("d")
            rows, values = self._lists[term]
            at = bisect_left(rows, row) if rows and rows[-1] > row else len(rows)
            rows.insert(at, row)
            values.insert(at, weight)

    def remove(self, row: int, terms: Iterable[str]) -> None:
        for term in terms:
            rows, values = self._lists[term]
            at = bisect_left(rows, row)
            del rows[at], values[at]
            if not rows:
                del self._lists[term]

    def count(self, term: str) -> int:
        return len(self._lists[term][0]) if term in self._lists else 0

    def scores(self, factors: Mapping[str, float], size: int) -> Scores:
        """For each of `size` rows, the sum of its weights for the terms, times their factors."""
        import numpy as np

        terms = [term for term in factors if term in self._lists]
        if not terms:
            return np.zeros(size)
        rows, values = zip(*(self._lists[term] for term in terms), strict=True)
        # Joined into copies: an `array` cannot grow while NumPy has a view of it.
        weights = np.repeat([factors[term] for term in terms], [len(part) for part in rows])
        weights *= np.frombuffer(b"".join(values))
        sums = np.bincount(np.frombuffer(b"".join(rows), np.int64), weights, size)
        return sums.astype(np.float64, copy=False)
