"""`runs RUN_ID`: one stored run in full, with none of its pipeline's code at hand."""

from __future__ import annotations

import datetime
import time
from collections.abc import Iterator
from typing import Any

from railgraph.cli import terminal as printing
from railgraph.cli.layout import section, span, table
from railgraph.cli.listing import Shelf, summary, timestamp
from railgraph.cli.outcomes import Outcome
from railgraph.cli.questions import SHORT, described
from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal, one_line
from railgraph.core.errors import show_path
from railgraph.core.usage import spent
from railgraph.engine.machines.stored import is_machine, read_audit
from railgraph.ir.machines import shown
from railgraph.runs import catalog
from railgraph.runs.audit import Audit, AuditEntry
from railgraph.runs.records import Record
from railgraph.runs.values import answers_of_people, input_of, outputs_of


def show_run(terminal: Terminal, shelf: Shelf, run_id: str, *, as_json: bool) -> Status:
    if (stored := catalog.read_run(shelf.db, run_id) if shelf.is_set_up else None) is None:
        raise shelf.lacks(run_id)
    audit = read_audit(shelf.db, run_id) if is_machine(stored) else None
    record, answers = stored.record, answers_of_people(stored, audit)
    given, outputs = input_of(stored), outputs_of(shelf.db, stored, audit)
    done = outputs, catalog.questions_of(stored), record.usage, catalog.calls_of(stored)
    outcome = Outcome(run_id, record.status, *done, record.reason, audit=audit or Audit())
    if as_json:
        more = {"token_budget": record.token_budget, "answers": [*map(_answer, answers)]}
        terminal.record(summary(record) | {"input": given} | outcome.record() | more)
    else:
        parts = [_head(record), section("input", given), *_body(outcome, answers)]
        terminal.say("\n".join(parts).rstrip("\n"))
    return Status.COMPLETED


def _head(record: Record) -> str:
    budget = f"; the budget is {record.token_budget:,}" if record.token_budget else ""
    facts = {
        "run": record.id,
        "pipeline": record.pipeline,
        "status": record.status + (f" in {record.owner}" if record.owner else ""),
        "reason": record.reason,
        "started": _moment(record.created),
        "changed": _moment(record.updated),
        "usage": spent(record.usage) + budget,
    }
    lines = (f"{name:<10}{one_line(fact, 2000)}\n" for name, fact in facts.items() if fact)
    shares = [(name, spent(share)) for name, share in record.usage.by_node.items()]
    by_node = table(shares).splitlines() if len(shares) > 1 else []
    return "".join([*lines, *(f"{'':<12}{line}\n" for line in by_node)])


def _body(outcome: Outcome, answers: list[catalog.Given]) -> Iterator[str]:
    if outcome.audit:
        yield section("state", outcome.outputs)
        yield f"audit, verified up to {outcome.audit.head}"
        yield f"{table([*map(_entry, outcome.audit)])}\n"
    for name, value in outcome.outputs.items() if not outcome.audit else ():
        yield section("output" if name == "output" else f"output of {one_line(name)}", value)
    for call in outcome.tool_calls:
        heading = f"tool call by {one_line(show_path(call.path))}: {one_line(call.name)}"
        verdict = call.status.replace("_", " ")
        yield section(heading, f"{printing.as_json(call.arguments)}\n{verdict}: {call.result}")
    for one in answers:
        heading = f"answer to {one.question[:SHORT]}: {one_line(show_path(one.path))}"
        heading += f" was {one.verdict} at {_moment(one.time)}"
        is_bare = one.verdict != "edited" and not one.detail
        yield f"{heading}\n" if is_bare else section(heading, one.detail)
    yield from map(described, outcome.pending)


def _entry(one: AuditEntry) -> tuple[str, ...]:
    move = " -> ".join(shown(node) for node in (one.node, one.next) if node is not None)
    writes = printing.as_json(one.writes) if one.writes and one.number else ""
    said = "; ".join(filter(None, [one.reason, writes and f"writes {writes}"]))
    return f"  {one.number}", one_line(move), one.verdict, one_line(said, 300)


def _answer(one: catalog.Given) -> dict[str, Any]:
    detail = {"rejected": {"reason": one.detail}, "edited": {"value": one.detail}}
    about = {"id": one.question, "node": one.node, "path": [*one.path], "answer": one.verdict}
    return {**about, **detail.get(one.verdict, {}), "time": timestamp(one.time)}


def _moment(seconds: float) -> str:
    local = datetime.datetime.fromtimestamp(seconds).astimezone()
    return f"{local:%Y-%m-%d %H:%M:%S %Z} ({span(time.time() - seconds)} ago)"
