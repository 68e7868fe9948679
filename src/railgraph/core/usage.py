"""Counts of tokens and model calls."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from railgraph.core.showing import counted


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


def usage_record(usage: Usage) -> dict[str, Any]:
    by_node = {name: _counts(share) for name, share in usage.by_node.items()}
    return {**_counts(usage), "by_node": by_node}


def spent(usage: Usage, *, is_cached: bool = False) -> str:
    if not (is_cached or usage.cache_hits):
        return _paid(usage)
    hits, tokens = counted(usage.cache_hits, "cache hit"), counted(usage.saved_tokens, "token")
    return f"{_paid(usage)}; {hits}, {tokens} saved"


def _paid(usage: Usage) -> str:
    if not usage.calls:
        return "0 tokens"
    return (
        f"{counted(usage.total_tokens, 'token')} ({usage.input_tokens:,} in, "
        f"{usage.output_tokens:,} out), {counted(usage.calls, 'model call')}"
    ) + (f", {dollars(usage.cost)}" if usage.cost else "")


def _counts(usage: Usage) -> dict[str, float | None]:
    names = (
        "input_tokens",
        "output_tokens",
        "total_tokens",
        "calls",
        "cache_hits",
        "saved_tokens",
        "cost",
    )
    return {name: getattr(usage, name) for name in names}
