"""Chooses the route that a text belongs to, from the routes' descriptions and examples."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from railgraph.core.errors import ConfigError, InputError
from railgraph.search.embedding import Embedder, EmbedderLike, embedder_of
from railgraph.search.postings import Scores
from railgraph.search.route_words import RouteWords, Samples
from railgraph.search.scope import STRANGERS, scope_of
from railgraph.search.terms import spaced, words_of

__all__ = ["MAX_CANDIDATES", "MAX_TEXT", "Classifier", "Judgement", "Route"]

MAX_TEXT = 4000
"""The most characters that are read of a text, a description or an example."""
MAX_CANDIDATES = 5

_DESCRIPTION = 0.5
"""A description talks about the texts, in other words than theirs, so it counts for less."""
_WORDS = 0.25
"""The share of wording in a score, beside meaning."""
_LEGIBLE = 0.75
"""The share of a text that the embedder must be able to read."""
_USUAL_MEANING = 0.4
"""About what a text scores for its route by meaning, where no examples show it."""
_CHANCE_WORD = 0.15
"""About what one shared word scores by wording. That is enough to choose, but not to be sure."""
_CLEAR_LEAD = 0.2
"""The share of its score by which the best route must lead the next to be beyond doubt."""
_DIGITS = 6
"""Scores are rounded, so that the order of a sum cannot break a tie."""

_Score = TypeVar("_Score", float, Scores)


@dataclass(frozen=True, slots=True)
class Route:
    """What the texts that take a route are like. Either part may be empty."""

    description: str = ""
    examples: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.description, str):
            raise ConfigError(
                f"a route's `description` must be text, not {_kind(self.description)}: "
                'write Route("what it is for", examples=[...])'
            )
        if isinstance(self.examples, str):
            raise ConfigError(
                "a route's `examples` must be a list of texts, not one text: put it in brackets"
            )
        if isinstance(self.examples, bytes | Mapping) or not isinstance(self.examples, Iterable):
            raise ConfigError(
                f"a route's `examples` must be a list of texts, not {_kind(self.examples)}"
            )
        object.__setattr__(self, "examples", tuple(self.examples))
        for at, example in enumerate(self.examples):
            if not isinstance(example, str):
                raise ConfigError(f"a route's `examples[{at}]` must be text, not {_kind(example)}")


@dataclass(frozen=True, slots=True)
class Judgement:
    route: str | None
    """The answer when there is no model to ask. `None` means unsure."""
    is_doubtful: bool
    """Whether a model, if there is one, should be asked."""
    candidates: tuple[str, ...]
    """The best few routes, best first."""
    score: float
    """How like the best route the text is, from 0 to 1."""


class Classifier:
    """Safe to share between threads. Nothing is embedded before the first text is judged."""

    def __init__(self, routes: Mapping[str, Route], embedder: EmbedderLike | None = None) -> None:
        if not isinstance(routes, Mapping):
            raise ConfigError(f"`routes` must map names to routes, not be {_kind(routes)}")
        if not routes:
            raise ConfigError("`routes` is empty: declare at least one route")
        for name, route in routes.items():
            if not isinstance(name, str):
                raise ConfigError(f"a route's name must be text, not {_kind(name)}")
            if not isinstance(route, Route):
                raise ConfigError(f"the route `{name}` must be a `Route`, not {_kind(route)}")
        self._routes = dict(sorted(routes.items()))
        self._embedder = None if embedder is None else _symmetric(embedder)
        self.has_embedder = embedder is not None
        self._fitted: _Fitted | None = None
        self._lock = threading.Lock()

    def judge(self, text: str) -> Judgement:
        if not isinstance(text, str):
            raise InputError(f"the text to route must be a `str`, not {_kind(text)}")
        if not (text := _cut(text)):
            return Judgement(None, False, tuple(self._routes)[:MAX_CANDIDATES], 0.0)
        with self._lock:
            if self._fitted is None:  # still so if the embedder failed
                self._fitted = _Fitted(self._routes, self._embedder)
        return self._fitted.judge(text)


@dataclass(frozen=True, slots=True)
class _Reading:
    """What one way of reading a text makes of it, for each route."""

    likeness: Scores
    ranking: Scores
    is_in_scope: bool
    is_borderline: bool


class _Fitted:
    def __init__(self, routes: Mapping[str, Route], embedder: Embedder | None) -> None:
        self._names = list(routes)
        samples = [_samples(name, route) for name, route in routes.items()]
        self._owners: defaultdict[str, set[int]] = defaultdict(set)
        for row, route in enumerate(routes.values()):
            for example in route.examples:
                for form in _forms(_cut(example)):
                    self._owners[form].add(row)

        self._words = RouteWords(self._names, samples)
        strangers = [self._words.likeness(text)[0] for text in STRANGERS]
        self._word_scope = scope_of(self._words.held_out.values(), strangers, 0)

        self._vectors = None
        if embedder:
            from railgraph.search.route_vectors import RouteVectors

            self._vectors = vectors = RouteVectors(embedder, samples)
            self._scope = scope_of(
                (_fused(own, self._words.held_out[key]) for key, own in vectors.held_out.items()),
                map(_fused, map(vectors.likeness, vectors.strangers), strangers),
                _USUAL_MEANING,
            )

    def judge(self, text: str) -> Judgement:
        reading = self._by_meaning(text) or self._by_words(text)
        ranking = reading.ranking.round(_DIGITS)
        best: list[int] = (-ranking).argsort(kind="stable")[:MAX_CANDIDATES].tolist()
        if owners := next(filter(None, map(self._owners.get, _forms(text))), None):
            best = list(dict.fromkeys([*sorted(owners), *best]))[:MAX_CANDIDATES]
            score, is_decided, is_doubtful = 1.0, len(owners) == 1, len(owners) > 1
        else:
            score = round(min(max(float(reading.likeness[best[0]]), 0), 1), _DIGITS)
            first, second = [*ranking[best].tolist(), 0.0][:2]
            is_decided = reading.is_in_scope and first > second
            is_close = reading.is_in_scope and first - second <= _CLEAR_LEAD * first
            is_doubtful = reading.is_borderline or is_close
        names = tuple(self._names[row] for row in best)
        return Judgement(names[0] if is_decided else None, is_doubtful, names, score)

    def _by_words(self, text: str) -> _Reading:
        likeness, is_anchored = self._words.likeness(text)
        scope, score = self._word_scope, float(likeness.max())
        is_in_scope = scope.admits(score) and bool(is_anchored[likeness.argmax()])
        # No refusal is sure: words cannot tell a paraphrase from a text about something else.
        is_sure = is_in_scope and scope.is_sure(score) and score > _CHANCE_WORD
        return _Reading(likeness, likeness, is_in_scope, not is_sure)

    def _by_meaning(self, text: str) -> _Reading | None:
        """`None` if there is no embedder, or if it cannot read the text."""
        vectors = self._vectors
        if vectors is None or vectors.embedder.legibility(text) < _LEGIBLE:
            return None
        if not (vector := vectors.vector_of(text)).any():
            return None
        likeness = _fused(vectors.likeness(vector), self._words.likeness(text)[0])
        ranking = likeness + vectors.votes(vector, likeness.round(_DIGITS))
        score = float(likeness.max())
        return _Reading(
            likeness, ranking, self._scope.admits(score), not self._scope.is_sure(score)
        )


def _fused(meaning: _Score, words: _Score) -> _Score:
    return (1 - _WORDS) * meaning + _WORDS * words


def _samples(name: str, route: Route) -> Samples:
    weights = {_cut(route.description): _DESCRIPTION} | dict.fromkeys(
        map(_cut, route.examples), 1.0
    )
    weights.pop("", None)
    return dict(sorted(weights.items())) or {_cut(spaced(name)) or repr(name): 1.0}


def _cut(text: str) -> str:
    return text.strip()[:MAX_TEXT]


def _forms(text: str) -> list[str]:
    """The text as it is, which tells "C++" from "C#", and then without case or punctuation."""
    words = words_of(text)
    return [text, " " + " ".join(words)] if words else [text]


def _symmetric(given: EmbedderLike) -> Embedder:
    """Examples and texts are of one kind, so they are embedded alike, or the scope is off."""
    embedder = embedder_of(given)
    if isinstance(given, str):
        from railgraph.search import local

        return replace(embedder, queries=local.embed)  # what users write stays out of the cache
    return replace(embedder, queries=embedder.documents)


def _kind(value: object) -> str:
    return f"a value of type `{type(value).__name__}`"
