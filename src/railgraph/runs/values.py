"""What a stored run was given and what it made, as plain JSON, with none of its code at hand."""

from __future__ import annotations

from typing import Any

from railgraph.core.codec import readable
from railgraph.runs import catalog
from railgraph.runs.audit import Audit
from railgraph.runs.checkpoints import DatabaseSaver
from railgraph.runs.database import Database
from railgraph.runs.records import INPUT, Stored
from railgraph.runs.savers import text_of


def input_of(stored: Stored) -> dict[str, Any]:
    first = _first_state(stored).items()
    return {key.removeprefix("__input_"): held for key, held in first if not key.endswith("__")}


def outputs_of(db: Database, stored: Stored, audit: Audit | None) -> dict[str, Any]:
    """What is not as it was given, oldest first. For a machine, the state that `audit` leads to."""
    if audit:
        committed = (one for one in audit if one.verdict == "committed" or one.number == 0)
        return {name: value for one in committed for name, value in one.writes.items()}
    found = DatabaseSaver(db).get_tuple({"configurable": {"thread_id": stored.record.id}})
    if found is None:
        return {}
    values, versions = found.checkpoint["channel_values"], found.checkpoint["channel_versions"]
    held = {key: values[key] for key in sorted(values, key=lambda key: (versions[key], key))}
    held |= {key: value for _, key, value in found.pending_writes or ()}
    own = (key for key in held if not key.startswith("__") and ":" not in key)
    state, first = {key: readable(text_of(held[key])) for key in own}, _first_state(stored)
    return {key: value for key, value in state.items() if key not in first or value != first[key]}


def answers_of_people(stored: Stored, audit: Audit | None) -> list[catalog.Given]:
    """A client's result is stored as an answer, but it is no person's, and the audit has it."""
    return [
        one
        for one in catalog.answers_of(stored)
        if not (audit and isinstance(one.detail, dict) and "refusal" in one.detail)
    ]


def _first_state(stored: Stored) -> dict[str, Any]:
    return readable(stored.entries[INPUT].data) if INPUT in stored.entries else {}
