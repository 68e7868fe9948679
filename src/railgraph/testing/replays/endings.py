"""Reads how a stored run ended. A recording and its replay are both read here."""

from __future__ import annotations

from typing import Any

from langgraph._internal._constants import NULL_TASK_ID

from railgraph.core.answers import Pending
from railgraph.core.codec import readable
from railgraph.core.errors import show_path
from railgraph.runs import catalog
from railgraph.runs.checkpoints import DatabaseSaver
from railgraph.runs.database import Database
from railgraph.runs.records import INPUT, Stored
from railgraph.runs.savers import text_of
from railgraph.testing.replays.forms import Mask, canonical, in_order, shown
from railgraph.testing.replays.recordings import Ending

_PLUMBING = ("__", "branch:to:", "join:")


def ending_of(db: Database, stored: Stored, mask: Mask) -> Ending:
    """Its outputs are what the state has gained since the input."""
    record, given = stored.record, shown(stored.entries[INPUT].data)
    outputs = {
        name: value
        for name, value in sorted(_state(db, record.id).items())
        if name not in given or canonical(value) != canonical(given[name])
    }
    audit = (readable(one.data) for one in stored.entries.values() if one.kind == "audit")
    asked = catalog.questions_of(stored) if record.status == "paused" else []
    status: Any = record.status
    return Ending(
        status=status,
        reason=mask(record.reason),
        questions=sorted((mask(_described(one)) for one in asked), key=in_order),
        path=[one["node"] for one in audit if one["verdict"] == "committed"][1:],
        outputs={name: mask(value) for name, value in outputs.items()},
    )


def _state(db: Database, run_id: str) -> dict[str, Any]:
    last = DatabaseSaver(db).get_tuple({"configurable": {"thread_id": run_id, "checkpoint_ns": ""}})
    if last is None:
        return {}
    written = {k: v for task, k, v in last.pending_writes or () if task != NULL_TASK_ID}
    values = last.checkpoint["channel_values"] | written
    return {k: shown(text_of(v)) for k, v in values.items() if not k.startswith(_PLUMBING)}


def _described(question: Pending) -> str:
    about = f" of {canonical(question.payload)}" if question.kind == "approval" else ""
    return f"{show_path(question.path)}: {question.kind}{about}"
