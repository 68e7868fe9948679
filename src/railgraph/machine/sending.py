"""Writes values as JSON for the server, and makes sure that it will read them as they are."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from railgraph.core.answers import Approve, Edit, Reject
from railgraph.core.codec import UnstorableError
from railgraph.core.contracts import MismatchError, brief
from railgraph.core.errors import InputError, OutputError, RailgraphError
from railgraph.core.names import listed
from railgraph.core.values import within
from railgraph.engine.machines.commit import Gate
from railgraph.engine.machines.intake import MachineIntake, Sent
from railgraph.engine.machines.proposals import Proposal
from railgraph.engine.machines.states import States
from railgraph.machine.protocol import Decision

_ADVICE = "Give it plain values of the field's own type, such as a dict in place of an instance."


def input_of(intake: MachineIntake, given: object) -> dict[str, Any]:
    states, meant = intake.gate.states, intake.check(given)
    if isinstance(given, BaseModel):
        given = {name: meant[name] for name in intake.gate.machine.inputs}
    try:
        states.codec.dumps(given := dict(given) if isinstance(given, Mapping) else {})
    except UnstorableError as error:
        raise InputError(f"the input cannot be sent: {error}") from None
    plain: dict[str, Any] = states.plain(given)
    try:
        read = intake.check(Sent(plain))
    except InputError as error:
        raise InputError(f"as JSON, {error}. {_ADVICE}") from None
    _require_same(states, meant, read, lambda: intake.check(Sent(plain)), InputError)
    return plain


def step_of(gate: Gate, node: str, state: BaseModel, proposal: Proposal) -> dict[str, Any]:
    """The fields of a `Step`. What is wrong with the proposal is left for the server to find."""
    states = gate.states
    if proposal.flaw:
        return {"refusal": {"check": proposal.flaw, "reason": _legal(proposal.why)}}
    try:
        states.codec.dumps(proposal.writes)
    except UnstorableError as error:
        return {"refusal": {"check": "state", "reason": f"the audit cannot hold it: {error}"}}
    plain = states.plain(proposal.writes)
    step = {"writes": plain, "next": proposal.next and _legal(proposal.next)}
    if not proposal.writes.keys() <= {*gate.machine.stages[node].writes}:
        return step
    try:
        meant = states.changes(state, proposal.writes, "python")
    except MismatchError as error:  # its JSON might pass
        return step | {"refusal": {"check": "state", "reason": _legal(gate.invalid(error))}}
    try:
        read = states.changes(state, plain, "json")
    except MismatchError as error:
        raise OutputError(f"as JSON, {gate.invalid(error)}. {_ADVICE}") from None
    _require_same(states, meant, read, lambda: states.changes(state, plain, "json"), OutputError)
    return step


def decision_of(states: States, answer: object) -> Decision:
    match answer:
        case Approve():
            return Decision(verdict="approve")
        case Reject(reason):
            return Decision(verdict="reject", reason=_legal(str(reason)))
        case Edit(value):
            try:
                states.codec.dumps(value)
            except UnstorableError as error:
                raise InputError(f"the edit cannot be sent: {error}") from None
            for held in within([value]):
                if isinstance(held, BaseModel) and not _survives(states, held):
                    name = type(held).__name__
                    raise InputError(f"JSON would change the edit's `{name}`. {_ADVICE}")
            return Decision(verdict="edit", value=states.plain(value))
    raise InputError(f"an answer is Approve(), Reject(reason) or Edit(value), not {brief(answer)}")


def _survives(states: States, model: BaseModel) -> bool:
    try:
        text = json.dumps(states.plain(model))
        return states.is_same(type(model).model_validate_json(text, by_name=True), model)
    except ValueError:
        return False


def _require_same(
    states: States,
    meant: Mapping[str, Any],
    read: Mapping[str, Any],
    read_again: Callable[[], Mapping[str, Any]],
    error: Callable[[str], RailgraphError],
) -> None:
    """A field that differs from one reading to the next, such as a new id, is let through."""
    if changed := [name for name in meant if not states.is_same(meant[name], read.get(name))]:
        again = read_again()
        if changed := [one for one in changed if states.is_same(read.get(one), again.get(one))]:
            raise error(
                f"the server would read {listed(changed)} as another value: a validator changes "
                f"it a second time, or JSON loses its type. {_ADVICE}"
            )


def _legal(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
