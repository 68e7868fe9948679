"""What a node proposes, before the gate has looked at it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from railgraph.core.contracts import brief
from railgraph.core.handles import Handle
from railgraph.core.names import bare_text
from railgraph.engine.machines.states import Form
from railgraph.runs.audit import Check


@dataclass(frozen=True, slots=True)
class Propose:
    """What a handler returns to choose among its edges. The edge's guard must still hold."""

    writes: Mapping[str, Any] = field(default_factory=dict)
    next: str | Handle[Any] | None = None


@dataclass(frozen=True, slots=True)
class Proposal:
    """One that has a `flaw` is rejected, and `why` is the reason."""

    writes: Mapping[str, Any] = field(default_factory=dict)
    next: str | None = None
    form: Form = "python"
    why: str = ""
    flaw: Check = ""


def proposal_of(returned: object) -> Proposal:
    """From what a handler returned."""
    writes: object = {} if returned is None else returned
    target: object = None
    if isinstance(returned, Propose):
        writes, target = returned.writes, returned.next
        target = target.name if isinstance(target, Handle) else target
    if not isinstance(writes, Mapping) or not all(isinstance(name, str) for name in writes):
        return Proposal(why=f"it gave {brief(writes)}, and not a dict of fields", flaw="writes")
    if not isinstance(target, str | None):
        return Proposal(why=f"it gave next={brief(target)}, which is no node", flaw="transition")
    fields = {bare_text(name): value for name, value in writes.items()}
    return Proposal(fields, None if target is None else bare_text(target))
