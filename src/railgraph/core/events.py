"""The one kind of event that a run reports."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any, Literal

from railgraph.core.errors import node_of
from railgraph.core.usage import Usage

EventKind = Literal[
    "run_started",
    "node_started",
    "fan_out",
    "item_finished",
    "item_failed",
    "token",
    "model_replied",
    "model_retry",
    "tool_called",
    "cache_hit",
    "cache_skipped",
    "custom",
    "node_finished",
    "node_skipped",
    "node_paused",
    "node_failed",
    "run_finished",
]


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happened in a run. `kind` says which of the other fields are set."""

    kind: EventKind
    run_id: str
    path: tuple[str, ...] = ()
    """Node names from the outside in; items, variants and iterations are in square brackets."""
    value: Any = None
    text: str = ""
    usage: Usage | None = None
    seconds: float | None = None
    time: float = field(default_factory=time.time)

    @property
    def node(self) -> str:
        """The node's name, dotted if it is nested; empty for an event of the run itself."""
        return node_of(self.path)
