"""Reads a stored run's audit, and holds it to the rest of what is stored."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from railgraph.core.codec import Codec, readable
from railgraph.core.errors import AuditError
from railgraph.engine.intake import FLOW
from railgraph.engine.machines.commit import Gate
from railgraph.engine.machines.states import values_of
from railgraph.ir.fingerprint import ENTRY
from railgraph.runs.audit import Audit, audit_in
from railgraph.runs.records import INPUT, OUTLINE, OVER, PENDING, Stored
from railgraph.runs.savers import text_of

if TYPE_CHECKING:
    from railgraph.runs.database import Database

Place = Mapping[str, Any]
"""What a checkpoint holds of the audit: its `length` and `head`, and with no run database, all."""


def is_machine(stored: Stored) -> bool:
    return OUTLINE in stored.entries and ENTRY in json.loads(stored.entries[OUTLINE].data)


def read_audit(db: Database, run_id: str) -> Audit | None:
    from railgraph.runs import catalog  # SQLAlchemy is slow to import
    from railgraph.runs.checkpoints import DatabaseSaver

    # The checkpoint comes first: the audit of a run that is under way can only be ahead of it.
    found = DatabaseSaver(db).get_tuple({"configurable": {"thread_id": run_id}})
    if (stored := catalog.read_run(db, run_id)) is None or not is_machine(stored):
        return None
    audit = verified(stored)
    held = found.checkpoint["channel_values"].get(FLOW) if found else None
    up_to(audit, held and readable(text_of(held)))
    return audit


def verified(stored: Stored) -> Audit:
    """The audit of a run in the run database."""
    audit, record = audit_in(stored.entries), stored.record
    audit.verify()
    if any(one.run_id != record.id for one in audit):
        raise AuditError(f"the audit of run `{record.id}` is that of another run")
    asked = readable(stored.entries[PENDING].data) if PENDING in stored.entries else []
    is_held = any(question["kind"] == "transition" for question, _ in asked)
    ending = "rejected" if audit.rejection else "completed" if audit.is_completed else None
    if (
        (record.status in OVER and record.status != ending)
        or (asked and not audit)
        or (is_held and record.status == "paused" and audit[-1].verdict != "held")
    ):
        raise AuditError(f"run `{record.id}` is {record.status}, but its audit does not end so")
    return audit


def resumed_audit(
    gate: Gate, stored: Stored, values: Mapping[str, Any], codec: Codec, *, is_in_database: bool
) -> Audit:
    """`values` are those of the checkpoint, which must be what the audit leads to."""
    place = values.get(FLOW)
    inline = place["entries"] or () if place else ()
    audit = verified(stored) if is_in_database else Audit.from_dicts(inline)
    if passed := up_to(audit, place):
        due = values_of(gate.replay(passed, judges=False))
    else:
        due = codec.loads(stored.entries[INPUT].data)
    for name in gate.machine.fields if place or values.keys() & gate.machine.fields else ():
        if name not in values or not gate.states.is_same(values[name], due[name]):
            raise AuditError(f"`{name}` was changed outside the machine's gate")
    return audit


def up_to(audit: Audit, place: Place | None) -> Audit:
    """The entries that a checkpoint has seen. It has the hash of the last, so a cut shows."""
    passed = Audit(audit[: place["length"] if place else 0])
    passed.verify(place["head"] if place else "")
    return passed
