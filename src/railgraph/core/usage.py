"""Counts of tokens and model calls."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Usage:
    """What the providers reported. `calls` counts replies, repairs among them."""

    input_tokens: int = 0
    output_tokens: int = 0
    calls: int = 0
    by_node: Mapping[str, Usage] = field(default_factory=dict, repr=False, compare=False)
    """For a run: each node's share. A nested node is listed as `"outer.inner"`."""
    cache_hits: int = field(default=0, kw_only=True)
    """The calls of models and of pure functions that the cache answered."""
    saved_tokens: int = field(default=0, kw_only=True)
    """What those cost when they were made. They are no part of the other counts."""
    cost: float | None = field(default=0.0, kw_only=True, compare=False)
    """In US dollars, by list prices. `None` if the price of any call is unknown."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.calls + other.calls,
            cache_hits=self.cache_hits + other.cache_hits,
            saved_tokens=self.saved_tokens + other.saved_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


def dollars(cost: float | None) -> str:
    """With three significant digits at least, since a call often costs less than a cent."""
    if cost is None:
        return "unknown"
    places = 2 if not cost or cost >= 1 else min(2 - math.floor(math.log10(abs(cost))), 8)
    return f"${cost:,.{places}f}"
