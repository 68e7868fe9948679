"""Scores documents by how close their embeddings are to a query's."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from railgraph.core.errors import ConfigError
from railgraph.search.document import Document
from railgraph.search.embedding import Embedder
from railgraph.search.postings import Scores
from railgraph.search.terms import spaced

Vectors: TypeAlias = NDArray[np.float32]

_BATCH = 128
_NAME = 0.5
_MAX_TEXT, _MAX_KEYWORDS, _MAX_DETAILS = 600, 300, 600

# Some models give unrelated texts a cosine of 0, and some 0.7. These texts are about nothing that
# anyone asks of a tool, so they show where a model's scale begins.
_UNRELATED = (
    "Moss covered the north side of the old wall.",
    "She hesitated, then nodded slowly.",
    "The third paragraph repeats the first.",
)


class Meanings:
    """The vectors of the documents by row. They are made when a search first needs them."""

    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self._waiting: dict[int, dict[str, float]] = {}
        self._vectors: Vectors = np.zeros((0, 0), np.float32)
        self._unrelated: Vectors | None = None

    def put(self, row: int, document: Document) -> None:
        name, text = spaced(document.name[:_MAX_TEXT]), document.text[:_MAX_TEXT]
        keywords = ", ".join(map(spaced, document.keywords[:_MAX_KEYWORDS].split(",")))
        whole = " ".join(
            filter(None, [f"{name}:", text, keywords, document.details[:_MAX_DETAILS]])
        )
        # In the whole alone, long parameter lists drown what a tool is for. Some providers refuse
        # an empty text.
        views = {name: _NAME, text: 1.0, whole: 1.0}
        self._waiting[row] = {view: weight for view, weight in views.items() if view.strip()}

    def remove(self, row: int) -> None:
        self._waiting.pop(row, None)
        self._vectors[row : row + 1] = 0

    def keep(self, rows: Sequence[int]) -> None:
        """Number these rows, which are in order, from 0, and drop the others."""
        self._vectors = self._vectors[[row for row in rows if row < len(self._vectors)]]
        waiting = self._waiting
        self._waiting = {new: waiting[old] for new, old in enumerate(rows) if old in waiting}

    def vector_of(self, query: str) -> Vectors:
        """This changes nothing, so it needs no lock."""
        vector: Vectors = embedded(self.embedder.queries, [query])[0]
        return vector

    def closeness(self, query: Vectors, size: int) -> Scores:
        """For each row, from 0 (as far as an unrelated text) to 1."""
        if self._unrelated is None:
            unrelated = embedded(self.embedder.documents, [*_UNRELATED], len(query))
            self._unrelated, self._vectors = unrelated, unrelated[:0]
        _check_width(len(query), self._unrelated.shape[1])
        if (short := size - len(self._vectors)) > 0:
            self._vectors = np.pad(self._vectors, [(0, max(short, size // 2)), (0, 0)])
        waiting = list(self._waiting)
        for start in range(0, len(waiting), _BATCH):
            self._embed(waiting[start : start + _BATCH])
        # Unlike `@`, this gives equal rows exactly equal sums, so ties stay ties.
        cosines = np.einsum("ij,j->i", self._vectors[:size], query).astype(np.float64)
        floor = max(float((self._unrelated @ query).mean()), 0)
        closeness: Scores = np.maximum(cosines - floor, 0) / max(1 - floor, 0.01)
        return closeness

    def _embed(self, rows: list[int]) -> None:
        """If the embedder fails, the rows still wait, and the next search tries again."""
        texts = [text for row in rows for text in self._waiting[row]]
        vectors = iter(embedded(self.embedder.documents, texts, self._vectors.shape[1]))
        sums = [sum(w * next(vectors) for w in self._waiting.pop(row).values()) for row in rows]
        self._vectors[rows] = _units(np.array(sums))


def embedded(embed: Callable[[list[str]], Any], texts: list[str], width: int = 0) -> Vectors:
    """The unit vectors of the texts."""
    count, given = len(texts), embed(texts)
    if inspect.iscoroutine(given):
        given.close()
        raise ConfigError("the embedder must be a plain function, not an `async def`")
    try:
        vectors = np.array(list(given), np.float64)
    except (TypeError, ValueError):
        vectors = np.zeros(1)
    if len(vectors) and (vectors.ndim != 2 or not vectors.size):
        raise ConfigError("the embedder must give a list of numbers for each text, all one length")
    if len(vectors) != count:
        raise ConfigError(f"the embedder gave {len(vectors)} vectors for {count} texts")
    if not np.isfinite(vectors).all():
        raise ConfigError("the embedder gave a vector with NaN or an infinity in it")
    _check_width(vectors.shape[1], width or vectors.shape[1])
    return _units(vectors)


def _units(vectors: NDArray[Any]) -> Vectors:
    lengths = np.hypot.reduce(vectors, axis=1, keepdims=True, initial=0)
    units: Vectors = (vectors / np.where(lengths, lengths, 1)).astype(np.float32)
    return units


def _check_width(found: int, expected: int) -> None:
    if found != expected:
        raise ConfigError(f"the embedder gave vectors of both {expected} and {found} numbers")
