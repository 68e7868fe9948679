"""What is stored of a run, apart from LangGraph's checkpoints."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from railgraph.core.journaling import EntryKind
from railgraph.core.spans import now
from railgraph.core.usage import Usage

RunStatus = Literal[
    "queued",
    "running",
    "paused",
    "completed",
    "rejected",
    "failed",
    "stopped",
    "interrupted",
    "cancelled",
]
"""`queued` and `cancelled` are not stored: they are how a `Dispatch` shows a run with no owner."""
Dispatch = Literal["unsent", "queued", "cancelled"]
"""What the workers are to do with a run. It is `unsent` until Temporal has been told of it."""
OVER: tuple[RunStatus, ...] = ("completed", "rejected")
"""A run with any other status can go on."""

# The keys of the entries that every run has.
DIAGRAM = "diagram"
EPOCH = "epoch"
INPUT = "input"
OPTIONS = "options"
OUTLINE = "outline"
PENDING = "pending"
PARENT = "parent"
FORK = "fork"
REJECTION = "rejection"
"""Why a person rejected a step of a machine, until its audit says so."""
FAILURE = "failure"
"""The node that failed, for a caller in another process."""
HANDED = "handed"
"""The answers that a client has left for LangGraph, each with whether it has been passed on."""
TRIES = "tries"
"""How many workers in a row have taken the run and lost it, with its progress at the time."""
CONCURRENCY = "concurrency"
"""The `max_concurrency` that the client gave."""


@dataclass(frozen=True, slots=True)
class Record:
    id: str
    pipeline: str
    fingerprint: str
    status: RunStatus = "running"
    reason: str = ""
    """Why it failed, or was rejected or stopped."""
    usage: Usage = field(default_factory=Usage)
    token_budget: int | None = None
    created: float = 0.0
    updated: float = 0.0
    revision: int = 0
    """Grows with every write."""
    owner: str | None = None
    """Who is at work on it now."""
    origin: str | None = None
    """The run of which it is a fork."""
    dispatch: Dispatch | None = None
    """`None` unless it was last given to the workers."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One line of a journal. `data` is a value as the codec writes it."""

    key: str
    data: str
    kind: EntryKind = "note"
    path: tuple[str, ...] = ()
    time: float = field(default_factory=now)
    step: str = ""
    """The id of the span in which it was made."""


@dataclass(frozen=True, slots=True)
class Stored:
    record: Record
    entries: Mapping[str, Entry]


def usage_text(usage: Usage) -> str:
    return json.dumps({node: counts_of(share) for node, share in usage.by_node.items()})


def usage_from(text: str) -> Usage:
    shares = {node: share_of(*counts) for node, counts in json.loads(text).items()}
    return replace(sum(shares.values(), Usage()), by_node=shares)


def counts_of(share: Usage) -> list[Any]:
    cost = share.cost and round(share.cost, 12)
    saved = [share.cache_hits, share.saved_tokens, cost]
    is_plain = not share.cache_hits and cost is None
    return [share.input_tokens, share.output_tokens, share.calls, *([] if is_plain else saved)]


def share_of(
    tokens_in: int,
    tokens_out: int,
    calls: int,
    hits: int = 0,
    saved: int = 0,
    cost: float | None = None,
) -> Usage:
    cost = cost if calls else 0.0
    return Usage(tokens_in, tokens_out, calls, cache_hits=hits, saved_tokens=saved, cost=cost)
