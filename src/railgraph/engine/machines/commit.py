"""The gate of a machine. Nothing reaches a state but through `Gate.judge`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from railgraph.core.codec import UnreadableError, UnstorableError
from railgraph.core.contracts import MismatchError, brief
from railgraph.core.drivers import awaited
from railgraph.core.errors import AuditError, reason_of
from railgraph.core.names import listed
from railgraph.core.values import isolated
from railgraph.engine.machines.proposals import Proposal
from railgraph.engine.machines.states import States, values_of
from railgraph.ir.diagram_boxes import condition
from railgraph.ir.machines import START, Machine, Rules, Test, Transition, name_of, shown
from railgraph.runs.audit import Audit, AuditEntry, Check, Verdict


@dataclass(frozen=True, slots=True)
class Ruling:
    verdict: Verdict
    check: Check
    reason: str
    next: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    values: str = ""
    """The changes, as the codec writes them."""


class _RefusedError(Exception):
    def __init__(self, check: Check, reason: str) -> None:
        self.check, self.reason = check, reason


class Gate:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.states = machine, States(machine)

    def judge(
        self, node: str, state: BaseModel, proposal: Proposal, *, is_approved: bool = False
    ) -> Ruling:
        """Check one step. For the initial state, `node` is `START` and there are no writes."""
        target = proposal.next
        try:
            ways = self._ways(node, target)
            if proposal.flaw:
                raise _RefusedError(proposal.flaw, proposal.why)
            changes = values_of(state) if node == START else self._changes(node, state, proposal)
            try:
                values = self.states.codec.dumps(changes)
            except UnstorableError as error:
                raise _RefusedError("state", f"the audit cannot hold it: {error}") from None
            new = self.states.of(values_of(state) | changes)
            way = _open_way(ways, new)
            target = way.target
            for name, axiom in self.machine.axioms.items():
                if not _holds(axiom, new, "axiom", f"the axiom `{name}`"):
                    raise _RefusedError("axiom", f"it breaks the axiom `{name}`")
            edge = f"the edge to `{shown(target)}`"
            if way.approval and not is_approved and _holds(way.approval, new, "approval", edge):
                return Ruling("held", "approval", f"{edge} needs approval", target, changes, values)
        except _RefusedError as refusal:
            return Ruling("rejected", refusal.check, refusal.reason, target)
        why = proposal.why or (way.guard is None and _closed(ways)) or "every check held"
        return Ruling("committed", "", why, target, changes, values)

    def replay(self, audit: Audit, *, judges: bool) -> BaseModel:
        """The last committed state, or the initial one. With `judges`, each step is judged anew."""
        audit.verify()
        if not audit:
            raise AuditError("the audit is empty")
        state, due = self.states.of(self.values_in(audit[0])), START
        for entry in (one for one in audit if one.verdict == "committed"):
            values = self.values_in(entry)
            if entry.node != due or not (due == START or due in self.machine.stages):
                raise AuditError(f"entry {entry.number} is no step that the machine could take")
            if judges:
                again = Proposal(values, entry.next, "settled")
                ruling = self.judge(entry.node, state, again, is_approved=True)
                if ruling.verdict != "committed":
                    message = f"entry {entry.number} would not be committed now: {ruling.reason}"
                    raise AuditError(message)
            state, due = self.states.of(values_of(state) | values), str(entry.next)
        return state

    def values_in(self, entry: AuditEntry) -> dict[str, Any]:
        try:
            values: dict[str, Any] = self.states.codec.loads(entry.values)
        except UnreadableError as error:
            raise AuditError(f"entry {entry.number} cannot be read: {error}") from None
        if entry.node == START and values.keys() != self.machine.fields.keys():
            raise AuditError(f"the audit is of a state with other fields: {listed(values)}")
        return values

    def invalid(self, error: MismatchError) -> str:
        return f"the new state is no valid `{self.machine.state.__name__}`: {error}"

    def _ways(self, node: str, target: str | None) -> list[Transition]:
        if node == START:
            entry = self.machine.stages[self.machine.entry]
            ways = {entry.name: Transition(entry.name, entry.source)}
        else:
            ways = dict(self.machine.stages[node].transitions)
        if target is not None and target not in ways:
            problem = f"no edge leads to {brief(target, 80)}"
            raise _RefusedError("transition", f"{problem}, only to {listed(ways)}")
        return [*ways.values()] if target is None else [ways[target]]

    def _changes(self, node: str, state: BaseModel, proposal: Proposal) -> dict[str, Any]:
        declared = self.machine.stages[node].writes
        allowed = f"it declares {listed(declared, 20) or 'no writes'}"
        if extra := [name[:80] for name in proposal.writes if name not in declared]:
            raise _RefusedError("writes", f"it writes {listed(extra)}, but {allowed}")
        try:
            changes = self.states.changes(state, proposal.writes, proposal.form)
        except MismatchError as error:
            raise _RefusedError("state", self.invalid(error)) from None
        if extra := [name for name in changes if name not in declared]:
            problem = f"a validator of the state changes {listed(extra)}"
            raise _RefusedError("writes", f"{problem}, but {allowed}")
        return changes


def route(rules: Rules, state: BaseModel) -> Proposal:
    """A rule that fails stops the run, since a later one might allow what it was to deny."""
    try:
        for number, (test, target) in enumerate(rules.tests, 1):
            if _holds(test, state, "rule", rule := f"rule {number} (`{name_of(test)}`)"):
                return Proposal(next=target, why=f"{rule} holds")
    except _RefusedError as refusal:
        return Proposal(why=refusal.reason, flaw="rule")
    if rules.default is None:
        return Proposal(why="no rule holds, and it has no default", flaw="rule")
    return Proposal(next=rules.default, why="no rule holds, so it takes its default")


def _open_way(ways: list[Transition], state: BaseModel) -> Transition:
    """The one whose guard holds, or else the one that has no guard."""
    guards = {way.target: way.guard for way in ways if way.guard is not None}
    said = {target: _guard(name_of(guard), target) for target, guard in guards.items()}
    holding = [to for to, guard in guards.items() if _holds(guard, state, "guard", said[to])]
    found = [w for w in ways if w.target in holding] or [w for w in ways if w.guard is None]
    if not found:
        raise _RefusedError("guard", _closed(ways))
    if len(found) > 1:
        problem = f"the edges to {listed(shown(way.target) for way in found)} are all open"
        raise _RefusedError("transition", f"{problem}, and it chose none")
    return found[0]


def _closed(ways: list[Transition]) -> str:
    guards = (_guard(condition(way.guard), way.target) for way in ways if way.guard is not None)
    return "; ".join(f"{guard} does not hold" for guard in guards)


def _guard(name: str, target: str) -> str:
    return f"the guard `{name}` of the edge to `{shown(target)}`"


def _holds(test: Test, state: BaseModel, check: Check, what: str) -> bool:
    try:
        answer = awaited(test(isolated(state)))
    except Exception as error:
        raise _RefusedError(check, f"{what} raised {reason_of(error)}") from None
    if not isinstance(answer, bool):
        raise _RefusedError(check, f"{what} returned {brief(answer, 80)}, which is no bool")
    return answer
