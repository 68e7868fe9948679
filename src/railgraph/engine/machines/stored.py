"""Reads a stored run's audit, and holds it to the rest of what is stored."""

from __future__ import annotations

import json

from railgraph.core.codec import readable
from railgraph.core.errors import AuditError
from railgraph.engine.intake import FLOW
from railgraph.ir.fingerprint import ENTRY
from railgraph.runs import catalog
from railgraph.runs.audit import Audit, audit_in
from railgraph.runs.checkpoints import DatabaseSaver
from railgraph.runs.database import Database
from railgraph.runs.records import OUTLINE, OVER, Stored
from railgraph.runs.savers import text_of


def read_audit(db: Database, run_id: str) -> Audit | None:
    """Raises `AuditError`. The checkpoint has the hash of its last entry, so a cut shows."""
    # The checkpoint comes first: the audit of a run that is under way can only be ahead of it.
    found = DatabaseSaver(db).get_tuple({"configurable": {"thread_id": run_id}})
    if (stored := catalog.read_run(db, run_id)) is None or not is_machine(stored):
        return None
    audit = verified(stored)
    held = found.checkpoint["channel_values"].get(FLOW) if found else None
    if audit and held is not None and (place := readable(text_of(held))):
        Audit(audit[: place["length"]]).verify(place["head"])
    return audit


def is_machine(stored: Stored) -> bool:
    return OUTLINE in stored.entries and ENTRY in json.loads(stored.entries[OUTLINE].data)


def verified(stored: Stored) -> Audit:
    audit, record = audit_in(stored.entries), stored.record
    audit.verify()
    if any(one.run_id != record.id for one in audit):
        raise AuditError(f"the audit of run `{record.id}` is that of another run")
    ending = "rejected" if audit.rejection else "completed" if audit.is_completed else None
    if is_machine(stored) and record.status in OVER and record.status != ending:
        raise AuditError(f"run `{record.id}` is {record.status}, but its audit does not end so")
    return audit
