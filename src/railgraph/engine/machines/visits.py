"""The LangGraph node of a machine's node: it proposes, the gate decides, the graph commits."""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import replace
from typing import Any

from langgraph.types import Command

from railgraph.core.answers import Edit, Question, Reject
from railgraph.core.codec import UnstorableError
from railgraph.core.errors import AuditError
from railgraph.core.values import isolated
from railgraph.engine.calls import blamed, remembered
from railgraph.engine.forks.anchors import anchored
from railgraph.engine.frames import Frame
from railgraph.engine.intake import FLOW
from railgraph.engine.machines.commit import Gate, Ruling
from railgraph.engine.machines.course import FIRST, HELD, LAST, Course
from railgraph.engine.machines.proposals import Proposal
from railgraph.engine.machines.proposing import Proposer
from railgraph.engine.machines.states import values_of
from railgraph.engine.nodes import GraphNode, State, reported
from railgraph.engine.runs import Site
from railgraph.engine.tracing.steps import end_as, show_output, traced
from railgraph.ir.machines import END, START, shown
from railgraph.runs.audit import AuditEntry
from railgraph.runs.records import REJECTION

REJECTED = "__rejected__"
"""The state key that has the reason, in the output of a run that was rejected."""


class MachineNode(GraphNode):
    name: str

    def __init__(
        self, name: str, gate: Gate, propose: Proposer, editor: str, facts: dict[str, Any]
    ) -> None:
        self.facts = facts
        self.name, self.gate, self.propose, self.editor = name, gate, propose, editor

    async def update(self, frame: Frame, base: Site, state: State) -> Any:
        with blamed(base.at(self.name)):
            if not isinstance(course := frame.flow, Course):
                course = frame.flow = Course(self.gate, frame, base, state)
                frame.values |= isolated(values_of(course.state))
        before = values_of(course.state)
        entry = await _Visit(self, course, base).make()
        changes = {k: v for k, v in values_of(course.state).items() if v is not before[k]}
        frame.values |= (changes := isolated(changes))  # whoever streams the run may change them
        update = {**changes, FLOW: course.place}
        if entry.verdict == "rejected":
            return Command(update={**update, REJECTED: course.audit.rejection})
        return Command(update=update, goto=() if entry.next == END else str(entry.next))


class _Visit:
    """One step. Each entry is looked for first, since a resumed node starts again."""

    def __init__(self, node: MachineNode, course: Course, base: Site) -> None:
        self._node, self._gate, self._course = node, node.gate, course
        self._taken = course.audit.path
        count = self._taken.count(node.name)
        self._site = base.at(node.name, *[f"[visit {count + 1}]"] * bool(count))
        self._base = replace(base, path=self._site.path)

    async def make(self) -> AuditEntry:
        course, site, name = self._course, self._site, self._node.name
        with blamed(site):
            if course.due == START and not course.recall(self._base, FIRST):
                ruling = await self._judge(START, Proposal(why="the initial state holds"))
                await course.record(self._base, FIRST, site, START, values_of(course.state), ruling)
            if course.due is None and len(course.audit) == 1:
                return course.audit[0]
            if course.due != name:
                raise AuditError(f"it is not its turn, but that of `{shown(course.due or END)}`")
        site, stage = await anchored(site, name), self._gate.machine.stages[name]
        given, facts = values_of(course.state), {"place": site.place, **self._node.facts}
        with (
            reported(site) as finished,
            traced(site, "node", name, given, "visit", **facts) as site,
        ):
            self._site = site
            entry = await self._step()
            show_output(
                site, entry.writes if stage.router is None else entry.next and shown(entry.next)
            )
            if entry.verdict == "committed":
                finished(entry.writes)
            else:
                end_as(site, "rejected", entry.reason)
                site.emit("node_failed", text=f"rejected: {entry.reason}", seconds=0.0)
        return entry

    async def _step(self) -> AuditEntry:
        course, site = self._course, self._site
        with blamed(site):
            held = course.recall(self._base, HELD)
            if last := course.recall(self._base, LAST):
                return last
        if held is None:
            held = await self._decide(await self._proposal())
            if held.verdict != "held":
                return held
        with blamed(site):
            values = self._gate.values_in(held)
            match site.answer("approval"):
                case None:
                    state = self._gate.states.plain(values_of(course.state) | values)
                    payload = {"from": held.node, "to": held.next, "writes": held.writes}
                    about = payload | {"state": state}, held.writes, self._node.editor
                    site.pause([Question("approval", "transition", *about)])
                case Reject(reason):
                    why = f"a person rejected the edge to `{shown(str(held.next))}`"
                    why += f": {reason}" if reason else ""
                    answered = Proposal(values, held.next, why=why, flaw="approval")
                case Edit(value):
                    form = self._gate.states.form_of(value)
                    answered = Proposal(value, held.next, form, "a person edited and approved it")
                case _:
                    answered = Proposal(values, held.next, "settled", "a person approved it")
        return await self._decide(answered, is_approved=True)

    async def _proposal(self) -> Proposal:
        site, most = self._site, self._gate.machine.max_steps
        if site.run.journal is not None and (said := site.run.journal.entries.get(REJECTION)):
            return Proposal(why=site.run.codec.loads(said.data), flaw="approval")
        if len(self._taken) >= most:
            why = f"the run has reached its step limit, max_steps={most}"
            return Proposal(why=why, flaw="limit")
        return Proposal(**await remembered(site, "proposal", self._proposed))

    async def _proposed(self) -> dict[str, Any]:
        proposal = await self._node.propose(self._site, self._course.state)
        try:
            self._gate.states.codec.dumps(proposal.writes)
        except UnstorableError as error:
            proposal = Proposal(why=f"the audit cannot hold it: {error}", flaw="state")
        return {one.name: getattr(proposal, one.name) for one in dataclasses.fields(proposal)}

    async def _decide(self, proposal: Proposal, *, is_approved: bool = False) -> AuditEntry:
        site, name = self._site, self._node.name
        with blamed(site):
            ruling = await self._judge(name, proposal, is_approved=is_approved)
            slot = HELD if ruling.verdict == "held" else LAST
            writes = proposal.writes if ruling.verdict == "rejected" else ruling.changes
            return await self._course.record(self._base, slot, site, name, writes, ruling)

    async def _judge(self, node: str, proposal: Proposal, *, is_approved: bool = False) -> Ruling:
        judge = functools.partial(
            self._gate.judge, node, self._course.state, proposal, is_approved=is_approved
        )
        ruling: Ruling = await self._site.driver.call(judge)
        if ruling.verdict == "rejected":
            await self._site.confirm_failure()
        return ruling
