"""Turns texts into unit vectors, with the local model or the user's own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias


class Embeddings(Protocol):
    """The part of LangChain's `Embeddings` that is used."""

    def embed_documents(self, texts: list[str], /) -> Any: ...
    def embed_query(self, text: str, /) -> Any: ...


EmbedderLike: TypeAlias = str | Callable[[list[str]], Any] | Embeddings
