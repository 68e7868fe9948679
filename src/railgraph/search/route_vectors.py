"""Scores routes by how like their samples a text is in its meaning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from railgraph.search.embedding import Embedder
from railgraph.search.meaning import Vectors, embedded
from railgraph.search.postings import Scores
from railgraph.search.route_words import Samples
from railgraph.search.scope import STRANGERS

_BATCH = 128
_RIVALS, _NEAREST = 10, 24
"""How many routes a regression tells apart, and from how many samples of each at most."""
_SHARPNESS, _RIDGE = 2.0, 0.1
_VOTE = 0.5
"""What the regression's full vote is worth in likeness."""


class RouteVectors:
    def __init__(self, embedder: Embedder, routes: Sequence[Samples]) -> None:
        self.embedder = embedder
        texts = list(dict.fromkeys([*STRANGERS, *(text for samples in routes for text in samples)]))
        parts: list[Vectors] = []
        for start in range(0, len(texts), _BATCH):
            width = parts[0].shape[1] if parts else 0
            parts.append(embedded(embedder.documents, texts[start : start + _BATCH], width))
        self._vectors = vectors = np.concatenate(parts)
        self.strangers = vectors[: len(STRANGERS)]

        # A text that the embedder cannot read has a vector of zeros, and is left out.
        rows = {text: at for at, text in enumerate(texts) if vectors[at].any()}
        routes = [{text: w for text, w in samples.items() if text in rows} for samples in routes]
        self._rows = [np.array([rows[text] for text in samples], np.intp) for samples in routes]
        weights = [np.array(list(samples.values())) for samples in routes]
        self._sums = np.array([w @ vectors[at] for w, at in zip(weights, self._rows, strict=True)])
        self._totals = np.array([w.sum() for w in weights])

        # Some models give unrelated texts a cosine of 0, and some 0.7.
        floor = self.strangers.mean(0) @ self._sums.sum(0) / (self._totals.sum() or 1)
        self._floor = float(np.clip(floor, 0, 0.99))
        squares = np.array([w @ w for w in weights])
        self._lengths = self._length(self._sums, self._totals, squares)

        self.held_out: dict[tuple[int, str], float] = {}
        """By row and sample, its likeness to the other samples of its route."""
        for row, (samples, w) in enumerate(zip(routes, weights, strict=True)):
            if len(samples) > 1:
                own = vectors[self._rows[row]]
                sums, totals = self._sums[row] - w[:, None] * own, w.sum() - w
                shared = self._above_floor((own * sums).sum(1), totals)
                scores = shared / self._length(sums, totals, w @ w - w * w)
                self.held_out.update(zip(((row, t) for t in samples), scores.tolist(), strict=True))

    def vector_of(self, text: str) -> Vectors:
        vector: Vectors = embedded(self.embedder.queries, [text], self._vectors.shape[1])[0]
        return vector

    def likeness(self, vector: Vectors) -> Scores:
        """The cosine with the mean of each route, where 0 is as far as an unrelated text."""
        return self._above_floor(self._sums @ vector, self._totals) / self._lengths

    def votes(self, vector: Vectors, likeness: Scores) -> Scores:
        """What to add to `likeness` to tell the best routes apart.

        Near-synonymous routes have nearly the same mean. Kernel ridge regression on their samples
        weighs what they differ in, and on so few it is cheap enough to solve for each text.
        """
        rivals = (-likeness).argsort(kind="stable")[:_RIVALS]
        nearest = [
            rows[(-self._vectors[rows] @ vector).argsort(kind="stable")[:_NEAREST]]
            for rows in (self._rows[rival] for rival in rivals)
        ]
        samples = self._vectors[np.concatenate(nearest)].astype(np.float64)
        kernel = self._kernel(samples @ samples.T) + _RIDGE * np.eye(len(samples))
        shares = np.linalg.solve(kernel, self._kernel(samples @ vector))
        counts = np.array([len(rows) for rows in nearest])
        votes = np.bincount(rivals.repeat(counts), shares, len(likeness)).astype(np.float64)
        # Otherwise a route with many examples outvotes one with few.
        votes[rivals] *= np.sqrt(counts.mean() / np.maximum(counts, 1))
        return _VOTE * np.maximum(votes, 0)

    def _kernel(self, cosines: Scores) -> Scores:
        return np.exp(_SHARPNESS * (self._above_floor(cosines, 1) - 1))

    def _above_floor(self, products: NDArray[Any], totals: Scores | float) -> Scores:
        """Sums of cosines, whose weights add up to `totals`, with the floor as 0."""
        scaled: Scores = (products - self._floor * totals) / (1 - self._floor)
        return scaled

    def _length(self, sums: NDArray[Any], totals: Scores, squares: Scores) -> Scores:
        """On that scale, and at least what it would be for unrelated samples."""
        square = np.maximum(self._above_floor((sums * sums).sum(1), totals**2), squares)
        return np.sqrt(np.where(square, square, 1))
