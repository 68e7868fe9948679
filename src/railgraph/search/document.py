"""What the index is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Document:
    name: str
    text: str
    """What it does, best with the verb first."""
    details: str = ""
    """Longer text that says less about its purpose, such as the descriptions of parameters."""
    keywords: str = ""
    """Single words that a query may use, such as the names and allowed values of parameters."""
    context: str = ""
    """Where it belongs: its source, path and tags."""


@dataclass(frozen=True, slots=True)
class Hit(Generic[K]):
    key: K
    score: float
    """Positive, and comparable only among the hits of one query."""
    fits: bool
    """The document is a plausible answer to the query."""
    is_asked_for: bool = False
    """The query asks for what the document does, and does not merely mention its subject."""
    is_named: bool = False
    """The query has every word of its name, apart from the verb."""
    shared: frozenset[str] = field(default=frozenset(), repr=False)
    """The query's topics that are in its name or text."""
    gist: frozenset[str] = field(default=frozenset(), repr=False)
    """The terms of its text, by which near-identical documents are recognised."""
    labels: frozenset[str] = field(default=frozenset(), repr=False)
    """The query's terms that must be the name or number of what it changes."""
