"""Chooses the route that a text belongs to, from the routes' descriptions and examples."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from railgraph.core.errors import ConfigError
from railgraph.search.embedding import EmbedderLike, embedder_of
from railgraph.search.terms import terms_of, words_of

MAX_CANDIDATES = 5


@dataclass(frozen=True, slots=True)
class Route:
    """What the texts that take a route are like. Either part may be empty."""

    description: str = ""
    examples: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.description, str):
            raise ConfigError("a route's `description` must be text")
        if isinstance(self.examples, str) or not isinstance(self.examples, Iterable):
            raise ConfigError("a route's `examples` must be a list of texts")
        object.__setattr__(self, "examples", tuple(self.examples))


@dataclass(frozen=True, slots=True)
class Judgement:
    route: str | None
    is_doubtful: bool
    candidates: tuple[str, ...]
    score: float


class Classifier:
    def __init__(self, routes: Mapping[str, Route], embedder: EmbedderLike | None = None) -> None:
        self._embedder = None if embedder is None else embedder_of(embedder)
        self._terms = {
            name: set(terms_of(words_of(" ".join([name, route.description, *route.examples]))))
            for name, route in routes.items()
        }

    def judge(self, text: str) -> Judgement:
        terms = set(terms_of(words_of(text)))
        scores = {name: len(terms & known) for name, known in self._terms.items()}
        best = sorted(scores, key=lambda name: (-scores[name], name))[:MAX_CANDIDATES]
        first, second = [*(scores[name] for name in best), 0][:2]
        route = best[0] if first > second else None
        return Judgement(route, route is None and bool(text.strip()), tuple(best), float(first))
