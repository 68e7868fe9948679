"""Ranks documents for a query."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

from railgraph.search.embedding import EmbedderLike
from railgraph.search.terms import terms_of

K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Document:
    name: str
    text: str
    details: str = ""


@dataclass(frozen=True, slots=True)
class Hit(Generic[K]):
    key: K
    score: float
    fits: bool
    is_asked_for: bool = False


class Index(Generic[K]):
    def __init__(self, embedder: EmbedderLike | None = None) -> None:
        self._terms: dict[K, tuple[list[str], set[str]]] = {}
        self._lock = threading.Lock()

    def put(self, key: K, document: Document) -> None:
        with self._lock:
            self._terms[key] = terms_of(document.name), set(terms_of(document.text))

    def remove(self, key: K) -> None:
        with self._lock:
            self._terms.pop(key, None)

    def search(self, query: str, k: int, among: Callable[[K], bool] | None = None) -> list[Hit[K]]:
        asked, hits = set(terms_of(query)), []
        with self._lock:
            for key, (name, text) in self._terms.items():
                if score := 2 * len(asked & {*name}) + len(asked & text):
                    hits.append(Hit(key, score / math.log(3 + len(name)), True, asked >= {*name}))
        hits.sort(key=lambda hit: -hit.score)
        return list(islice((hit for hit in hits if among is None or among(hit.key)), k))


def is_clear(hits: Sequence[Hit[K]]) -> bool:
    if not hits or not hits[0].is_asked_for:
        return False
    return len(hits) == 1 or hits[1].score < 0.8 * hits[0].score
