"""Ranks documents for a query, by their words and optionally by their meaning."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Generic

from railgraph.core.errors import InputError
from railgraph.search import fit
from railgraph.search.asking import asks_for, is_at_odds, labels_of
from railgraph.search.clarity import is_clear
from railgraph.search.document import Document, Hit, K
from railgraph.search.embedding import EmbedderLike, embedder_of
from railgraph.search.lexical import Entry, Lexicon, Query, entry_of, query_of
from railgraph.search.postings import Scores

if TYPE_CHECKING:
    from railgraph.search.meaning import Meanings

__all__ = ["MAX_QUERY", "Document", "Hit", "Index", "is_clear"]

MAX_QUERY = 10_000
"""The most characters in a query."""

_WORDS = 0.15
"""What a rare shared word is worth in closeness of meaning. Scores are added as they are: scaled
to the best one, or reduced to ranks, a single chance word would count as much as a full match."""


class Index(Generic[K]):
    """Safe to share between threads."""

    def __init__(self, embedder: EmbedderLike | None = None) -> None:
        self._meanings: Meanings | None = None
        if embedder is not None:
            from railgraph.search import meaning

            self._meanings = meaning.Meanings(embedder_of(embedder))
        self._lexicon = Lexicon()
        # Rows are numbered in the order of registration, which settles ties.
        self._rows: dict[K, int] = {}
        self._entries: dict[int, tuple[K, Entry]] = {}
        self._size = 0
        self._lock = threading.RLock()

    def put(self, key: K, document: Document) -> None:
        """Add a document. One that replaces another takes its place in the order."""
        entry = entry_of(document)
        with self._lock:
            row = self._rows.setdefault(key, self._size)
            if row == self._size:
                self._size += 1
            else:
                self._lexicon.remove(row, self._entries[row][1])
            self._entries[row] = key, entry
            self._lexicon.add(row, entry)
            if self._meanings:
                self._meanings.put(row, document)

    def remove(self, key: K) -> None:
        with self._lock:
            if (row := self._rows.pop(key, None)) is None:
                return
            self._lexicon.remove(row, self._entries.pop(row)[1])
            if self._meanings:
                self._meanings.remove(row)
            if len(self._rows) < self._size // 2:
                self._renumber()

    def search(self, query: str, k: int, among: Callable[[K], bool] | None = None) -> list[Hit[K]]:
        """The best `k` of the documents whose keys `among` accepts, best first."""
        if len(query) > MAX_QUERY:
            raise InputError(f"the query has {len(query):,} characters; the limit is {MAX_QUERY:,}")
        asked = query_of(query)
        if k <= 0 or not asked.terms or not self._rows:
            return []
        meanings = self._meanings
        trust = meanings.embedder.legibility(query) if meanings else 0
        vector = meanings.vector_of(query) if meanings and trust else None
        with self._lock:
            if not self._rows:
                return []
            scores, closeness = self._lexicon.matches(asked, self._size), None
            if meanings and vector is not None:
                closeness = meanings.closeness(vector, self._size)
                scores = _WORDS * scores + trust * closeness
            scores *= self._lexicon.agreement(asked, self._size)
            rows = (r for r in _best_first(scores, k) if not among or among(self._entries[r][0]))
            best = [(row, *self._entries[row]) for row in islice(rows, min(k, self._size))]
            relatives = {term: self._lexicon.relatives(term) for term in asked.topics}
            things = self._lexicon.things(asked)
        hits = []
        for row, key, entry in best:
            evidence = fit.by_words(asked, entry, relatives)
            if closeness is not None:
                evidence = fit.with_meaning(evidence, float(closeness[row]), trust)
            fits = evidence >= 1 and not is_at_odds(asked, entry)
            hits.append(_hit(key, float(scores[row]), fits, asked, entry, things))
        return hits

    def _renumber(self) -> None:
        if self._meanings:
            self._meanings.keep(list(self._entries))
        self._entries = dict(enumerate(self._entries.values()))
        self._size, self._lexicon = len(self._entries), Lexicon()
        for row, (key, entry) in self._entries.items():
            self._rows[key] = row
            self._lexicon.add(row, entry)


def _hit(key: K, score: float, fits: bool, query: Query, entry: Entry, things: set[str]) -> Hit[K]:
    return Hit(
        key,
        score,
        fits,
        is_asked_for=asks_for(query, entry, things),
        is_named=entry.purpose.subject <= query.intent.terms,
        shared=entry.said.intersection(query.topics),
        gist=entry.gist,
        labels=labels_of(query, entry),
    )


def _best_first(scores: Scores, k: int) -> Iterator[int]:
    """The rows that scored. Those after the best `k` are sorted only if they are asked for."""
    rows = (scores > 0).nonzero()[0]
    losses = -scores[rows]
    bar = 0.0
    if k < len(rows):
        parted = losses.copy()
        parted.partition(k)
        bar = parted[k]
    for part in (losses <= bar, losses > bar):
        yield from rows[part][losses[part].argsort(kind="stable")].tolist()
