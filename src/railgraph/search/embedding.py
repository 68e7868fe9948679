"""Gives the kinds of embedder one shape."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

from railgraph.core.errors import ConfigError


@runtime_checkable
class Embeddings(Protocol):
    """The part of LangChain's `Embeddings` that is used."""

    def embed_documents(self, texts: list[str], /) -> Any: ...
    def embed_query(self, text: str, /) -> Any: ...


EmbedderLike: TypeAlias = str | Callable[[list[str]], Any] | Embeddings


@dataclass(frozen=True, slots=True)
class Embedder:
    documents: Callable[[list[str]], Any]
    queries: Callable[[list[str]], Any]
    legibility: Callable[[str], float] = lambda text: 1.0
    """How much of a text the model can read, from 0 to 1."""


def embedder_of(given: EmbedderLike) -> Embedder:
    if isinstance(given, str):
        if given == "local":
            from railgraph.search import local

            local.require_extra()
            return Embedder(local.embed_cached, local.embed_queries, local.legibility)
    elif isinstance(given, type):
        raise ConfigError(f"`embedder` is the class `{given.__name__}`: pass an instance of it")
    elif isinstance(given, Embeddings):
        return Embedder(given.embed_documents, lambda texts: list(map(given.embed_query, texts)))
    elif callable(given):
        return Embedder(given, given)
    found = repr(given) if isinstance(given, str) else f"a value of type `{type(given).__name__}`"
    raise ConfigError(
        '`embedder` must be "local", a function from a list of texts to their vectors, or an '
        f"object with `embed_documents` and `embed_query`, not {found}"
    )
