"""Checks the value that a person gives a step, and makes it a line of the fork's journal."""

from __future__ import annotations

import dataclasses
from typing import Any

from railgraph.core.codec import UnstorableError
from railgraph.core.contracts import MismatchError, brief
from railgraph.core.errors import InputError, reason_of
from railgraph.core.names import listed
from railgraph.core.records import check_records
from railgraph.core.values import as_text
from railgraph.engine.forks.bodies import contract_of
from railgraph.engine.machines.intake import MachineIntake
from railgraph.engine.machines.proposals import Proposal
from railgraph.engine.plans import Plan
from railgraph.engine.runs import key_at
from railgraph.ir.machines import shown
from railgraph.runs.history import Step, read_content
from railgraph.runs.records import Entry, Stored
from railgraph.tools.records import ToolCall

GIVEN_TO_A_FORK = "a person gave it to a fork"


def editable(step: Step) -> Step | None:
    """The step that takes a value for this one. A child's report is the result of a call."""
    around = step.parent
    if around is not None and step.kind in ("agent", "node"):
        if around.kind == "tool":
            return around
        if step.kind == "agent" and around.path == step.path and around.parent is not None:
            return editable(around)
    if step.kind == "part" and step.name == "merge":
        return around
    return step if step.kind in ("node", "part", "tool") else None


def edited_entry(plan: Plan, stored: Stored, step: Step, value: object, name: str) -> Entry:
    """`name` is what the user called the step."""
    try:
        check_records(value)
        if step.kind == "tool":
            result = _result(plan, stored, step, as_text(value))
            return Entry(step.id, plan.codec.dumps(result), "tool", step.path, step=step.id)
        is_outermost = step.kind == "node" and len(step.labels) == 1
        if isinstance(intake := plan.intake, MachineIntake) and is_outermost:
            key = key_at(step.facts["place"], "proposal")
            before = plan.codec.loads(stored.entries[key].data) if key in stored.entries else {}
            proposal = _proposal(plan, intake, step.name, value, before.get("next"))
            fields = {one.name: getattr(proposal, one.name) for one in dataclasses.fields(proposal)}
            return Entry(key, plan.codec.dumps(fields), "note", step.path, step=step.id)
        contract = contract_of(plan.program, step)
        assert contract is not None
        data = plan.codec.dumps(contract.edit(value))
        return Entry(step.id, data, "output", step.path, step=step.id)
    except Exception as error:  # a validator may raise anything
        problem = error if isinstance(error, MismatchError | UnstorableError) else reason_of(error)
        raise InputError(
            f"the value does not fit `{name}`, so no fork was made: {problem}"
        ) from None


def _result(plan: Plan, stored: Stored, step: Step, text: str) -> ToolCall:
    if (kept := stored.entries.get(step.id)) is not None:
        call: ToolCall = plan.codec.loads(kept.data)
        return dataclasses.replace(call, status="ok", result=text, seconds=0.0)
    assert plan.db is not None
    given, facts = read_content(plan.db, stored.record.id, step).inputs["arguments"], step.facts
    place = facts["call_id"], step.path, facts["turn"], facts["index"]
    return ToolCall(step.name, given, "ok", text, *place)


def _proposal(
    plan: Plan, intake: MachineIntake, node: str, value: Any, onward: str | None
) -> Proposal:
    """The gate judges it like any other."""
    stage, why = intake.gate.machine.stages[node], GIVEN_TO_A_FORK
    if stage.router is None:
        writes = plan.editors[f"/{node} edge"](value)
        return Proposal(writes, onward, intake.gate.states.form_of(writes), why)
    targets = {shown(target): target for target in stage.transitions}
    if not isinstance(value, str) or value not in targets:
        raise MismatchError(f"it leads to {listed(targets)}, and not to {brief(value)}")
    return Proposal(next=targets[value], why=why)
