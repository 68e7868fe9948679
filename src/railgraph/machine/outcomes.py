"""What a run of a machine gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel

from railgraph.core.answers import Pending
from railgraph.core.usage import Usage
from railgraph.runs.audit import Audit

S = TypeVar("S", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Outcome(Generic[S]):
    """Where a run of a machine ended or paused."""

    run_id: str
    status: Literal["completed", "paused", "rejected"]
    state: S
    """The last that was committed."""
    path: list[str]
    """The nodes whose steps were committed."""
    reason: str
    """Why it was rejected."""
    pending: list[Pending]
    usage: Usage
    audit: Audit = field(repr=False)

    @property
    def model_calls(self) -> int:
        return self.usage.calls
