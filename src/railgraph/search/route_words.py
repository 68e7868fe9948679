"""Scores routes by how like their samples a text is in its wording."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias

from railgraph.search.postings import Postings, Scores
from railgraph.search.terms import STOP_WORDS, stem, terms_of, words_of

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Samples: TypeAlias = Mapping[str, float]
"""The texts that stand for a route, each with its weight."""

_GRAMMAR = 0.5
"""The weight of a stop word or a pair of words. They tell "where is" from "how do", and no more."""
_UNANCHORED = 0.5
"""What is left of the score of a route that shares only grammar with the text."""
_NAME = 0.25
"""What a route's name is worth beside one sample. The more samples, the less it adds to them."""
_MAX_UNKNOWN = 16
"""The most unknown words that count against a text, so that a long message can still match."""


class RouteWords:
    """The cosine between a text's TF-IDF vector and the mean of each route's."""

    def __init__(self, names: Sequence[str], routes: Sequence[Samples]) -> None:
        self.held_out: dict[tuple[int, str], float] = {}
        """By row and sample, its likeness to the other samples of its route."""
        self._size = len(routes)
        self._means, self._names = Postings(), Postings()
        self._phrases: defaultdict[frozenset[str], list[int]] = defaultdict(list)
        features = [[_features(words_of(text)) for text in samples] for samples in routes]
        counts = Counter(feature for route in features for feature in set().union(*route))
        rarest = math.log1p(self._size)
        self._rarity = {
            feature: math.sqrt(math.log1p(self._size / count) / rarest)
            for feature, count in counts.items()
        }
        for row, (name, samples) in enumerate(zip(names, routes, strict=True)):
            self._add(row, samples, features[row])
            # Kept apart from the mean, so that a name that means nothing changes nothing.
            terms = [term for term in terms_of(words_of(name)) if _is_word(term)]
            self._names.add(row, dict.fromkeys(terms, _NAME / (len(terms) or 1) / len(samples)))

    def likeness(self, text: str) -> tuple[Scores, NDArray[np.bool_]]:
        """For each route its score, and whether that rests on more than grammar."""
        words = words_of(text)
        vector = self._vector(_features(words))
        terms = {term: vector[term] for term in terms_of(words)}
        named = self._names.scores(terms, self._size)
        is_anchored = self._means.scores(terms, self._size) + named > 0
        said = frozenset(words)
        for phrase, rows in self._phrases.items():
            if phrase <= said or (not terms and phrase & said):
                is_anchored[rows] = True
        scores = self._means.scores(vector, self._size) + named
        scores[~is_anchored] *= _UNANCHORED
        return scores, is_anchored

    def _add(self, row: int, samples: Samples, features: list[dict[str, float]]) -> None:
        vectors = [self._vector(one) for one in features]
        total: defaultdict[str, float] = defaultdict(float)
        for (text, weight), vector in zip(samples.items(), vectors, strict=True):
            for feature, value in vector.items():
                total[feature] += weight * value
            if vector and all(map(_is_grammar, vector)):  # "thank you" has nothing else to go by
                self._phrases[frozenset(words_of(text))].append(row)
        square = sum(value * value for value in total.values())
        self._means.add(row, {key: value / math.sqrt(square) for key, value in total.items()})
        if len(samples) == 1:
            return
        for (text, weight), vector in zip(samples.items(), vectors, strict=True):
            shared = sum(value * (total[key] - weight * value) for key, value in vector.items())
            rest = square - 2 * weight * shared - weight**2
            self.held_out[row, text] = shared / math.sqrt(rest) if rest > 1e-9 else 0.0

    def _vector(self, features: Mapping[str, float]) -> dict[str, float]:
        values = {key: weight * self._rarity.get(key, 1) for key, weight in features.items()}
        known = sum(value * value for key, value in values.items() if key in self._rarity)
        unknown = sum(value * value for key, value in values.items() if key not in self._rarity)
        length = math.sqrt(known + min(unknown, _MAX_UNKNOWN))
        return {key: value / length for key, value in values.items()}


def _features(words: list[str]) -> dict[str, float]:
    """The terms, and the grammar, which has a space in it and so cannot be taken for a term."""
    grammar = [f" {word}" for word in words if word in STOP_WORDS]
    grammar += map(" ".join, pairwise(map(stem, words)))
    return dict.fromkeys(grammar, _GRAMMAR) | dict.fromkeys(terms_of(words), 1.0)


def _is_grammar(feature: str) -> bool:
    return " " in feature


def _is_word(term: str) -> bool:
    """Not the "17" of `route_17`, nor the "b" of `plan_b`."""
    return not term.isascii() or (len(term) > 1 and not term.isdigit())
