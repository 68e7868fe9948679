"""A call that a model asks for, and the record of what became of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from railgraph.core.errors import node_of

CallStatus = Literal[
    "ok",
    "error",
    "unknown_tool",
    "invalid",
    "denied",
    "rejected",
    "over_budget",
    "changed",
    "not_made",
    "answered",
]
SERVED: tuple[CallStatus, ...] = ("ok", "answered")
"""The model got what it asked for, from the tool or from the agent's own code."""


@dataclass(frozen=True, slots=True)
class Request:
    """`arguments` is a dict, or the text that could not be read as one."""

    id: str
    name: str
    arguments: Any
    answer: tuple[CallStatus, str] | None = None
    """What the agent says in place of the tool, which is then not called."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One call that a model asked for. Only `"ok"` and `"error"` mean that the tool ran."""

    name: str
    arguments: Any
    status: CallStatus
    result: str
    """What the model was told."""
    id: str
    path: tuple[str, ...]
    turn: int
    index: int
    seconds: float = 0.0

    @property
    def node(self) -> str:
        return node_of(self.path)
