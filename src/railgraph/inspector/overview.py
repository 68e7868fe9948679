"""One run as a whole: its state, its drawing, its values, its audit and its agents."""

from __future__ import annotations

import json

from railgraph.core.errors import AuditError, DrawingError, StorageError, show_path
from railgraph.core.journaling import ABSENT
from railgraph.drawing import svg_of
from railgraph.engine.machines.stored import is_machine, read_audit
from railgraph.inspector.desk import Desk, MissingError
from railgraph.inspector.listing import forks_of
from railgraph.inspector.questions import asked_by, open_questions
from railgraph.inspector.showing import Json, Values, clipped, summary_of, text_of, usage_of
from railgraph.inspector.traces import Trace, around, most_urgent
from railgraph.ir.diagram import Diagram
from railgraph.ir.machines import shown
from railgraph.runs import catalog
from railgraph.runs.audit import Audit, AuditEntry, audit_in
from railgraph.runs.database import Database
from railgraph.runs.history import Step, read_content
from railgraph.runs.records import DIAGRAM, FORK, OUTLINE, Record, Stored
from railgraph.runs.values import answers_of_people, input_of, outputs_of

_MOST = 200
"""Of answers, tool calls, entries of an audit and agents, in one reply."""


def state_of(desk: Desk, trace: Trace, values: Values, now: float) -> Json:
    record = trace.record
    entries = catalog.entries_of(desk.db, record.id, [FORK, OUTLINE])
    forked = json.loads(entries[FORK].data) if FORK in entries else None
    steps = trace.steps.values()
    failures = [one for one in steps if one.status == "failed" and one.parent]
    has_failed = failures and record.status in ("failed", "stopped")
    return {
        **summary_of(record),
        **asked_by(desk, record, open_questions(desk.db, record), values),
        "owner": record.owner,
        "budget": record.token_budget,
        "worked": trace.axis and trace.axis.total(now),
        "fork": forked and {name: forked[name] for name in ("step", "address", "is_edited")},
        "forks": forks_of(desk.db, record.id),
        "is_machine": is_machine(Stored(record, entries)),
        "has_agents": any(one.kind == "agent" for one in steps),
        "failure": _cause(failures, record).id if has_failed else None,
        "boxes": [_box(trace, key, own, now) for key, own in trace.boxes.items()],
    }


def _cause(failures: list[Step], record: Record) -> Step:
    """The innermost of those that the run's own reason names."""
    named = [one for one in failures if one.error and record.reason.endswith(one.error)]
    return max(named or failures, key=lambda one: (len(one.path), one.spells[-1].start))


def _box(trace: Trace, key: str, steps: list[Step], now: float) -> Json:
    step = most_urgent(steps)
    parts = [one for one in step.children if one.kind == "part" and one.name != "merge"]
    return trace.brief(step, now) | {"key": key, "times": len(steps), "parts": len(parts)}


def drawing_of(db: Database, record: Record) -> Json:
    if (entry := catalog.entries_of(db, record.id, [DIAGRAM]).get(DIAGRAM)) is None:
        return {"problem": "No diagram was stored with this run."}
    try:
        return {"svg": svg_of(Diagram.from_text(entry.data), styled=False)}
    except (DrawingError, StorageError) as error:
        return {"problem": str(error)}


def values_of(db: Database, trace: Trace, values: Values) -> Json:
    stored = _stored(db, trace.record)
    audit, _ = _audit(db, stored)
    answers = [
        {
            "place": show_path(one.path),
            "verdict": one.verdict,
            "time": one.time,
            "detail": values.one(one.detail) if one.detail or one.verdict == "edited" else None,
        }
        for one in answers_of_people(stored, audit)[-_MOST:]
    ]
    # Where steps were recorded, the calls are among them.
    calls = [
        {
            "name": one.name,
            "place": show_path(one.path),
            "verdict": one.status,
            "values": values.named({"Arguments": one.arguments, "Result": one.result}),
        }
        for one in ([] if trace.root else catalog.calls_of(stored)[:_MOST])
    ]
    given = input_of(stored)
    if trace.root and any(one.kind == "agent" for one in trace.root.children):
        given = {name: held for name, held in given.items() if held}  # it has every field
    shares = sorted(trace.record.usage.by_node.items(), key=lambda one: -one[1].total_tokens)
    return {
        "input": values.named(given),
        "outputs": values.named(outputs_of(db, stored, audit)),
        "answers": answers,
        "calls": calls,
        "shares": [{"name": name, "usage": usage_of(share)} for name, share in shares[:_MOST]],
    }


def audit_of(db: Database, record: Record, start: int, values: Values) -> Json:
    audit, problem = _audit(db, _stored(db, record))
    entries = [_entry(one, values) for one in audit[start : start + _MOST]]
    return {"entries": entries, "length": len(audit), "head": audit.head, "problem": problem}


def _audit(db: Database, stored: Stored) -> tuple[Audit, str]:
    """With what is wrong with it. One that does not verify is still shown, if it can be read."""
    try:
        return (is_machine(stored) and read_audit(db, stored.record.id)) or Audit(), ""
    except AuditError as error:
        try:
            return audit_in(stored.entries), str(error)
        except AuditError:
            return Audit(), str(error)


def _entry(entry: AuditEntry, values: Values) -> Json:
    return {
        "number": entry.number,
        "node": shown(entry.node),
        "next": entry.next and shown(entry.next),
        "verdict": entry.verdict,
        "check": entry.check,
        "reason": clipped(entry.reason),
        "writes": values.one(entry.writes) if entry.writes else None,
        "model_calls": entry.model_calls,
        "tool_calls": len(entry.tool_calls),
        "time": entry.time,
        "hash": entry.hash,
    }


def agents_of(db: Database, trace: Trace, start: int, now: float) -> Json:
    agents = [one for one in trace.addresses if one.kind == "agent"]
    shown_agents = [_agent(db, trace, one, now) for one in agents[start : start + _MOST]]
    return {"agents": shown_agents, "length": len(agents)}


def _agent(db: Database, trace: Trace, step: Step, now: float) -> Json:
    content = read_content(db, trace.record.id, step)
    tools = [one for one in step.children if one.kind == "tool"]
    own = [one for one in tools if one.facts.get("effect") != "delegation"]
    return trace.brief(step, now) | {
        "depth": sum(one.kind == "agent" for one in around(step)),
        "task": clipped(text_of(content.inputs.get("task", ""))[0], 400),
        "report": "" if content.output is ABSENT else clipped(text_of(content.output)[0], 400),
        "turns": sum(one.kind == "model" for one in step.children),
        "tools": [trace.brief(one, now) for one in own[:12]],
        "tool_calls": len(own),
    }


def _stored(db: Database, record: Record) -> Stored:
    if (stored := catalog.read_run(db, record.id)) is None:
        raise MissingError(f"run `{record.id}` has been deleted")
    return stored
