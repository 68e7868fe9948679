"""Writes values for the server as the codec does, so that it judges the very same ones."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from railgraph.core.answers import Approve, Edit, Reject
from railgraph.core.codec import Codec, UnreadableError, UnstorableError
from railgraph.core.contracts import brief
from railgraph.core.errors import InputError
from railgraph.engine.machines.intake import MachineIntake
from railgraph.engine.machines.proposals import Proposal
from railgraph.machine.protocol import Decision


def input_of(intake: MachineIntake, given: object) -> str:
    intake.check(given)
    plain = dict(given) if isinstance(given, Mapping) else given
    return _text(intake.gate.states.codec, plain, "the input")


def step_of(codec: Codec, proposal: Proposal) -> dict[str, Any]:
    """The fields of a `Step`. Whatever else is wrong with it is for the server to find."""
    check, reason = proposal.flaw, proposal.why
    if not check:
        try:
            codec.loads_foreign(text := codec.dumps(proposal.writes))
            return {"typed": text, "next": proposal.next and _legal(proposal.next)}
        except UnstorableError as error:
            check, reason = "state", f"the audit cannot hold it: {error}"
        except UnreadableError as error:
            check, reason = "state", f"a server cannot take what it writes: {error}"
    return {"refusal": {"check": check, "reason": _legal(reason)}}


def decision_of(codec: Codec, answer: object) -> Decision:
    match answer:
        case Approve():
            return Decision(verdict="approve")
        case Reject(reason):
            return Decision(verdict="reject", reason=_legal(str(reason)))
        case Edit(value):
            return Decision(verdict="edit", typed=_text(codec, value, "the edit"))
    raise InputError(f"an answer is Approve(), Reject(reason) or Edit(value), not {brief(answer)}")


def _text(codec: Codec, value: object, what: str) -> str:
    try:
        return codec.dumps(value)
    except UnstorableError as error:
        raise InputError(f"{what} cannot be sent: {error}") from None


def _legal(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
