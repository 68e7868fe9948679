"""Where a run of a machine stands: its state and its audit, which only change together."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

from railgraph.core.errors import AuditError
from railgraph.core.journaling import ABSENT
from railgraph.core.secrets import redact, secrets_in
from railgraph.core.values import isolated
from railgraph.engine.frames import Frame
from railgraph.engine.intake import FLOW
from railgraph.engine.machines.commit import Gate, Ruling
from railgraph.engine.machines.states import values_of
from railgraph.engine.runs import Site
from railgraph.ir.machines import START
from railgraph.runs.audit import Audit, AuditEntry

FIRST, HELD, LAST = "audit of the start", "audit of the wait", "audit of the step"
"""The slots of the entries that one visit to a node may add."""
_OF_A_CALL = ("name", "arguments", "status", "result", "node")


class Course:
    """`values` are LangGraph's. Those of a resumed run have been held to its audit."""

    def __init__(self, gate: Gate, frame: Frame, base: Site, values: Mapping[str, Any]) -> None:
        self._gate, self._frame = gate, frame
        self.state = gate.states.of({name: isolated(values[name]) for name in gate.machine.fields})
        self.audit = Audit(base.run.audit[: values[FLOW]["length"] if values.get(FLOW) else 0])
        is_behind = len(base.run.audit) > len(self.audit)
        if is_behind and all(self._kept(base, slot) is ABSENT for slot in (FIRST, HELD, LAST)):
            raise AuditError("the run is being taken back, but its audit goes on from there")

    @property
    def due(self) -> str | None:
        """The node that may run next."""
        committed = [one.next for one in self.audit if one.verdict == "committed"]
        return None if self.audit.rejection else committed[-1] if committed else START

    @property
    def place(self) -> dict[str, Any]:
        """What a checkpoint holds. Only the run database stores the journal at every step."""
        is_inline = self._frame.is_saved and not self._frame.site.run.writes_at_once
        entries = [one.to_dict() for one in self.audit] if is_inline else None
        return {"length": len(self.audit), "head": self.audit.head, "entries": entries}

    def recall(self, base: Site, slot: str) -> AuditEntry | None:
        """Go on from an entry that was written before the run was resumed."""
        if (kept := self._kept(base, slot)) is ABSENT:
            return None
        (entry,) = Audit.from_dicts([kept])
        Audit([*self.audit, entry]).verify()
        self._add(entry, self._gate.values_in(entry) if entry.verdict == "committed" else {})
        return entry

    async def record(
        self, base: Site, slot: str, site: Site, node: str, writes: object, ruling: Ruling
    ) -> AuditEntry:
        """With a database, a step is committed when its entry is on disk."""
        run, states = base.run, self._gate.states
        is_repeat = bool(self.audit) and self.audit[-1].verdict == "held"
        calls = [] if is_repeat or node == START else run.calls_in_order()
        reason = redact(ruling.reason, secrets_in(run.context))
        entry = AuditEntry(
            run_id=run.id,
            number=len(self.audit),
            node=node,
            writes=states.plain(writes),
            next=ruling.next,
            verdict=ruling.verdict,
            check=ruling.check,
            reason=reason.encode(errors="backslashreplace").decode(),
            tool_calls=[
                states.plain({key: getattr(one, key) for key in _OF_A_CALL})
                for one in calls
                if one.path[: len(site.path)] == site.path
            ],
            model_calls=max(run.meter.usage().calls - sum(e.model_calls for e in self.audit), 0),
            time=time.time(),
            values=states.codec.dumps(writes) if node == START else ruling.values,
            previous=self.audit.head,
        ).sealed()
        await base.keep(f"{slot} {entry.number}", entry.to_dict(), "audit")
        self._add(entry, ruling.changes if ruling.verdict == "committed" else {})
        return entry

    def _kept(self, base: Site, slot: str) -> Any:
        return base.recall(f"{slot} {len(self.audit)}")

    def _add(self, entry: AuditEntry, changes: Mapping[str, Any]) -> None:
        self.audit = self._frame.site.run.audit = Audit([*self.audit, entry])
        self.state = self._gate.states.of(values_of(self.state) | dict(changes))
