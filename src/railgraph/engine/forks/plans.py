"""Works a fork out from its origin's history, and stores it as a run that has not begun."""

from __future__ import annotations

import json
import uuid
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from railgraph.core.errors import ConfigError, ConflictError, InputError
from railgraph.core.journaling import ABSENT
from railgraph.engine.durable.stint import require_same_form
from railgraph.engine.forks.anchors import digest
from railgraph.engine.forks.bodies import is_built_in
from railgraph.engine.forks.choosing import Choice
from railgraph.engine.forks.editing import editable, edited_entry
from railgraph.engine.graph import Graph
from railgraph.engine.plans import Plan
from railgraph.engine.runs import key_at
from railgraph.engine.starting import require_storable
from railgraph.runs import catalog, copies
from railgraph.runs.addresses import addresses_of, step_at
from railgraph.runs.database import Database
from railgraph.runs.history import History, Step, read_history
from railgraph.runs.records import DIAGRAM, FORK, INPUT, OUTLINE, Entry, Record, Stored

_LISTED = 10


@dataclass(frozen=True, slots=True)
class Fork:
    """Nothing is stored until `store` is called."""

    db: Database
    record: Record
    step: Step
    again: list[Step]
    """The origin's steps that may run again."""
    effects: list[str]
    """What of that may change the world outside the run, in words."""
    entries: list[Entry]
    spans: list[copies.Copy]

    def warning(self, advice: str) -> str:
        rest = len(self.effects) - _LISTED
        lines = [*self.effects[:_LISTED], *[f"and {rest:,} more"] * (rest > 0)]
        said = "".join(f"\n  {line}" for line in lines)
        return f"the fork may repeat what run `{self.record.origin}` has done:{said}\n{advice}"

    def store(self, fork_id: str | None = None) -> str:
        """Its id, for `resume`."""
        record = replace(self.record, id=uuid.uuid4().hex[:12] if fork_id is None else fork_id)
        require_storable(record.id)
        if not copies.store(self.db, record, self.entries, self.spans):
            raise InputError(f"{self.db.name} already has a run `{record.id}`; give another id")
        return record.id


def plan_fork(graph: Graph, run_id: str, address: str, value: object = ABSENT) -> Fork:
    """`address` is a step's address or its id."""
    plan, db = graph.plan, graph.plan.db
    if db is None:
        raise ConfigError("a fork needs the run database; give `compile` a db=")
    stored, history = _origin(plan, db, run_id)
    step, edit = step_at(history, address), None
    if value is not ABSENT:
        if (taker := editable(step)) is None or is_built_in(plan.program, taker):
            raise InputError(
                f"`{address}` takes no value: give one to a node, an item, a call of your own "
                "tool or a delegation, or give none to run this again"
            )
        step, edit = taker, edited_entry(plan, stored, taker, value, address)
    elif step.parent is not None and step.parent.kind == "tool":
        step = step.parent  # a delegation that is made afresh goes through the gate afresh
    choice = Choice(step, edit is not None)
    entries = choice.entries(stored.entries)
    spans = copies.read(db, run_id, (one.id for one in (*choice.kept, *choice.inward, step)))
    latest = {one.step: one for one in spans}
    for kept in choice.kept:  # a flow keeps a call's output among its variables
        is_whole = kept.status in ("ok", "skipped") and "changes_arguments" not in kept.facts
        if "call" in kept.facts and is_whole and (text := latest[kept.id].text("output")):
            entries.setdefault(kept.id, Entry(kept.id, text, "output", kept.path, step=kept.id))
        elif choice.is_survived(kept) and (text := latest[kept.id].text("failure")):
            key = key_at(kept.facts["place"], "failure")
            entries[key] = Entry(key, text, "output", kept.path, step=kept.id)
    entries |= {} if edit is None else {edit.key: edit}
    recalled = _recalled(choice, entries)
    assert history.root is not None
    again = [*choice.again(history.root, recalled)]
    effects = Counter(said for one in again for said in choice.effect_of(one, plan.program))
    about = {
        "step": step.id,
        "address": next(name for name, one in addresses_of(history).items() if one is step),
        "is_edited": edit is not None,
        "anchors": _anchors(choice, again, latest),
    }
    first = [
        Entry(OUTLINE, plan.outline_text),
        Entry(DIAGRAM, plan.diagram_text),
        Entry(INPUT, stored.entries[INPUT].data),
        Entry(FORK, json.dumps(about)),
    ]
    reused = {one.id for one in choice.kept}
    copied = [one.reused() for one in spans if one.step in reused]
    if edit is not None:
        copied = [one for one in copied if one.step != step.id]
        # A machine's step is only proposed, and gets its span when the gate has judged it.
        copied += [latest[step.id].edited()] if edit.key == step.id else []
    return Fork(
        db,
        Record("", plan.program.name, plan.fingerprint, "interrupted", origin=run_id),
        step,
        [one for one in again if one not in choice.inward],
        [said if count == 1 else f"{said} ({count:,} times)" for said, count in effects.items()],
        [*first, *entries.values()],
        copied,
    )


def _origin(plan: Plan, db: Database, run_id: str) -> tuple[Stored, History]:
    history, stored = read_history(db, run_id), catalog.read_run(db, run_id)
    if stored is None or history is None:
        raise InputError(f"{db.name} has no run `{run_id}` to fork")
    if stored.record.owner is not None or stored.record.revision != history.record.revision:
        raise ConflictError(f"run `{run_id}` is under way; fork it once it has paused or ended")
    require_same_form(stored, plan)
    if history.root is None or DIAGRAM not in stored.entries:
        raise InputError(f"run `{run_id}` has no recorded step at which it could be forked")
    if stored.record.status != "rejected" and copies.was_changed(db, run_id):
        raise InputError(
            f"run `{run_id}` was changed or replayed through LangGraph, which a fork would not "
            "take over"
        )
    return stored, history


def _recalled(choice: Choice, entries: dict[str, Entry]) -> set[str]:
    """The kept steps whose output, collected failure or proposal is among the entries."""
    ends = {(one.step, one.path) for one in entries.values() if one.kind == "output"}
    return {
        one.id
        for one in choice.kept
        if one.id in entries
        or (one.id, one.path) in ends
        or key_at(one.facts.get("place", ""), "proposal") in entries
    }


def _anchors(
    choice: Choice, again: Iterable[Step], spans: dict[str, copies.Copy]
) -> dict[str, Any]:
    """The fields of `Anchors`, for the steps that the fork may come to."""
    places: dict[str, dict[str, list[tuple[str, str | None]]]] = {}
    inputs: dict[str, dict[str, str]] = {}
    entered = [one for one in again if one in choice.inward or one in choice.kept]
    entered += [one for kept in choice.kept if kept.kind == "agent" for one in kept.walk()]
    for around in dict.fromkeys(entered):
        for step in around.children:
            is_afresh = step not in choice.kept and step not in choice.inward
            if is_afresh and step is not choice.at:
                continue
            if "place" in step.facts:
                place = None if is_afresh else step.facts["place"]
                places.setdefault(around.id, {}).setdefault(step.name, []).append((step.id, place))
            if "call" in step.facts or ("after" in step.facts and around.parent is None):
                inputs[step.id] = {k: digest(v) for k, v in spans[step.id].inputs().items()}
    way = {around.id: step.id for around, step in choice.inward.items()}
    return {"places": places, "inputs": inputs, "way": way}
