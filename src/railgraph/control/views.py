"""A stored run as its client sees it."""

from __future__ import annotations

import json
from typing import Any

from railgraph.engine.machines.commit import Gate
from railgraph.engine.machines.states import values_of
from railgraph.engine.machines.stored import verified
from railgraph.ir.machines import END
from railgraph.machine.protocol import Question, Task, View
from railgraph.runs import catalog
from railgraph.runs.records import OVER, Stored, usage_text


def view_of(run_id: str, stored: Stored, gate: Gate) -> View:
    record, audit, asked = stored.record, verified(stored), catalog.questions_of(stored)
    state = values_of(gate.replay(audit, judges=False)) if audit else {}
    task = next((Task(id=q.id, node=q.payload["node"]) for q in asked if q.kind == "handler"), None)
    steps = [one.next for one in audit if one.verdict == "committed"]
    node = [gate.machine.entry, *steps][-1]
    status: Any = "waiting" if task else record.status
    if status == "paused" and not asked:
        status = "interrupted"
    reason = record.reason
    return View(
        run_id=run_id,
        status=status,
        node=None if record.status in OVER or node == END else node,
        state=gate.states.plain(state),
        typed_state=gate.states.codec.dumps(state),
        path=audit.path,
        reason=reason.partition("` failed: ")[2] or reason if status == "failed" else reason,
        task=task,
        pending=[
            Question(
                id=q.id, node=q.node, payload=q.payload, kind=q.kind, value=q.value, path=[*q.path]
            )
            for q in asked
            if q.kind != "handler"
        ],
        usage=json.loads(usage_text(record.usage)),
        audit_length=len(audit),
        audit_head=audit.head,
    )
