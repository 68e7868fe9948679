"""One spell of work on a stored run: from the checks that open it to the record of its end."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONFIG_KEY_RESUME_MAP, NULL_TASK_ID
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command, Overwrite

from railgraph.core.answers import Answer
from railgraph.core.codec import UnstorableError
from railgraph.core.errors import (
    BudgetError,
    ChangedError,
    ConflictError,
    InputError,
    NodeError,
    StorageError,
    TakenError,
    reason_of,
    show_path,
)
from railgraph.core.names import listed
from railgraph.core.secrets import redact
from railgraph.engine.durable.answering import Accepted, Answering, Open
from railgraph.engine.durable.stores import Store, ask_saver
from railgraph.engine.forks.anchors import Anchors
from railgraph.engine.machines.intake import MachineIntake
from railgraph.engine.machines.stored import resumed_audit
from railgraph.engine.runs import Run
from railgraph.ir import fingerprint
from railgraph.runs.journal import Journal
from railgraph.runs.records import (
    DIAGRAM,
    EPOCH,
    FAILURE,
    FORK,
    HANDED,
    INPUT,
    OPTIONS,
    OUTLINE,
    OVER,
    PARENT,
    PENDING,
    REJECTION,
    TRIES,
    Entry,
    Record,
    RunStatus,
    Stored,
)

if TYPE_CHECKING:
    from railgraph.engine.plans import Plan

Role = Literal["caller", "client", "worker", "reader"]
"""A `caller` does the run itself. A `client` only stores what it is given, for a `worker` to go on
from, and a `reader` changes nothing."""


@dataclass(frozen=True, slots=True)
class Intent:
    """What the caller asks of the run."""

    state: Any
    """The first state, or `None` or a `Command` to go on."""
    is_native: bool
    """It came through LangGraph's own methods, and not through `run` or `resume`."""
    may_reuse_id: bool = False
    has_budget: bool = False
    parent: Parent | None = None
    notes: tuple[Entry, ...] = ()
    """Stored as the run is claimed."""
    chosen: Mapping[str, object] = field(default_factory=dict)
    """Settings that the run keeps until a resume gives others."""
    role: Role = "caller"


@dataclass(frozen=True, slots=True)
class Parent:
    """The graph of which this one is a subgraph. Its answers may be for other nodes."""

    thread: str
    is_resuming: bool
    answers: Mapping[str, Any]
    has_bare_answer: bool


class Stint:
    def __init__(self, plan: Plan, run: Run, store: Store, intent: Intent) -> None:
        self._plan, self._run, self._store, self._intent = plan, run, store, intent
        self.record = Record(run.id, plan.program.name, plan.fingerprint)
        self.restored: dict[str, Any] = {}
        """The outputs of earlier stints."""
        self.rejection: str | None = None
        self.is_over = False
        """Nothing is to run: it had ended already, is left for the workers, or is only read."""
        self.overrides: dict[str, Any] = {}
        """For LangGraph's `configurable`."""
        self._open: Open = {}
        self._is_branched = False
        self._passed: dict[str, Any] = {}
        """A client's answers that an earlier stint passed on, perhaps just before it died."""

    async def open(self, config: RunnableConfig) -> Any:
        """Own the run, and give LangGraph's input. After an error, the run is as it was."""
        intent, run = self._intent, self._run
        while True:
            stored = await self._store.read()
            goes_on = intent.state is None or isinstance(intent.state, Command)
            if goes_on or (intent.parent and intent.parent.is_resuming and stored):
                state, new = await self._go_on(stored, config)
            else:
                state, new = intent.state, await self._begin(stored, config)
                stored = None
            kept = stored and stored.entries.get(OPTIONS)
            if chosen := {**(json.loads(kept.data) if kept else {}), **intent.chosen}:
                run.settings = run.settings.updated(**chosen)
                new.append(Entry(OPTIONS, json.dumps(chosen)))
            new += intent.notes
            is_handed = intent.role == "client" and self.rejection is None
            if is_handed:
                self.record = replace(self.record, status="interrupted", dispatch="unsent")
            if self.is_over or await self._store.claim(
                stored.record if stored else None, self.record, new
            ):
                break
        self.is_over |= is_handed
        entries = {**(stored.entries if stored else {}), **{one.key: one for one in new}}
        run.journal = Journal(self._store.write, entries)
        if FORK in entries:
            run.anchors = Anchors(**json.loads(entries[FORK].data)["anchors"])
        calls = (one for one in entries.values() if one.kind == "tool")
        run.tool_calls |= {one.key: run.codec.loads(one.data) for one in calls}
        return state

    async def close(self, error: BaseException | None, *, is_done: bool) -> None:
        run, reason, is_worker = self._run, "", self._intent.role == "worker"
        failure: dict[str, object] = {}
        asked = {name: (one, run.editors.get(name, "")) for name, one in [*run.pending.items()]}
        status: RunStatus
        # A machine has not ended until its checkpoint says so too.
        if rejection := self.rejection or (error is None and run.audit.rejection):
            status, reason, asked = "rejected", rejection, {}
        elif error is None and run.shortfall:
            status, reason = "stopped", run.shortfall
        elif error is None or (isinstance(error, GraphBubbleUp) and asked):
            status = "completed" if is_done and not asked else "paused"
        else:  # a question stays open, though this stint did not get as far as to ask it again
            status, asked = "interrupted", self._open | asked
            if isinstance(error, NodeError):
                status, reason = "failed", f"`{show_path(error.path)}` failed: {error.reason}"
                failure = {"path": error.path, "reason": error.reason}
                if isinstance(error.__cause__, BudgetError):
                    failure["limit"] = error.__cause__.limit
            elif is_worker and isinstance(error, StorageError):
                pass  # it stays in the queue
            elif isinstance(error, Exception) and not run.is_left:
                status, reason = "failed", redact(reason_of(error))
        new = [*run.journal.unwritten] if run.journal else []
        if status == "failed" and run.writes_at_once:
            new.append(Entry(FAILURE, json.dumps(failure)))
        if is_worker and run.is_left:
            new.append(Entry(TRIES, "null"))
        try:
            lost = {name: [one, False] for name, one in self._passed.items() if name in asked}
            if is_worker and lost and status == "paused":  # the next stint passes them on again
                status, asked = "interrupted", {k: v for k, v in asked.items() if k not in lost}
                new.append(Entry(HANDED, run.codec.dumps(lost)))
            new += [self._pending(asked)] if asked or self._open else []
        finally:
            usage = run.meter.usage()
            self.record = replace(self.record, status=status, reason=reason, usage=usage)
            await self._store.release(self.record, new)

    def leave(self) -> None:
        self._store.leave()

    async def _begin(self, stored: Stored | None, config: RunnableConfig) -> list[Entry]:
        intent, run, plan = self._intent, self._run, self._plan
        is_in_database = self._store.write is not None
        if not intent.may_reuse_id and (
            stored or (not is_in_database and await self._checkpoint(config))
        ):
            raise TakenError(
                f"{self._store.name} already has a run `{run.id}`. Give another run_id, or carry "
                f"it on with resume(graph, {run.id!r})."
            )
        try:
            first = run.codec.dumps(intent.state)
        except UnstorableError as error:
            raise InputError(
                f"the input of `{plan.program.name}` cannot be stored: {error}"
            ) from None
        self.record = replace(
            self.record, token_budget=run.meter.budget if intent.has_budget else None
        )
        new = [Entry(OUTLINE, plan.outline_text), Entry(INPUT, first), self._epoch()]
        new += [Entry(DIAGRAM, plan.diagram_text)] if is_in_database else []
        return new + ([Entry(PARENT, json.dumps(intent.parent.thread))] if intent.parent else [])

    async def _go_on(
        self, stored: Stored | None, config: RunnableConfig
    ) -> tuple[Any, list[Entry]]:
        intent, run = self._intent, self._run
        if stored is not None:
            self._check(stored)
        checkpoint = await self._checkpoint(config)
        if (wanted := config["configurable"].get("checkpoint_id")) and checkpoint:
            if wanted == checkpoint.checkpoint["id"]:  # LangGraph would do its nodes again
                wanted = self.overrides["checkpoint_id"] = None
                self.overrides["checkpoint_map"] = {}
            elif self._plan.program.machine is not None:
                raise InputError(f"run `{run.id}` cannot go back: its audit is only added to")
            else:
                checkpoint = await self._checkpoint(config, wanted)
        values: dict[str, Any] = {}
        if checkpoint is not None:
            written = {k: v for task, k, v in checkpoint.pending_writes if task != NULL_TASK_ID}
            values = checkpoint.checkpoint["channel_values"] | written
            kept = {k: values[k] for k in self._plan.program.outputs if k in values}
            self.restored = {k: v.value if isinstance(v, Overwrite) else v for k, v in kept.items()}
        state = intent.state
        is_steered = isinstance(state, Command) and bool(state.update or state.goto)
        if not (wanted or is_steered):  # each of those is a branch, which has an epoch of its own
            if checkpoint is not None and checkpoint.metadata["source"] == "update":
                run.epoch = checkpoint.checkpoint["id"]
            elif stored is not None and EPOCH in stored.entries:
                run.epoch = json.loads(stored.entries[EPOCH].data)
        if stored is None:
            if checkpoint is None or self._plan.program.machine is not None:
                raise InputError(f"{self._store.name} has no run `{run.id}` to resume")
            # `update_state` made it.
            return state, [Entry(OUTLINE, self._plan.outline_text), self._epoch()]
        if isinstance(intake := self._plan.intake, MachineIntake):
            run.audit = resumed_audit(
                intake.gate, stored, values, run.codec, is_in_database=self._store.write is not None
            )
        before, entries = stored.record, stored.entries
        questions = run.codec.loads(entries[PENDING].data) if PENDING in entries else []
        is_fresh = checkpoint is not None and not checkpoint.pending_writes
        self._is_branched = (
            bool(questions) and is_fresh and checkpoint.metadata["source"] == "update"
        )
        self._open = {} if self._is_branched else {one.id: (one, edit) for one, edit in questions}
        state, accepted = self._answered(entries, before)
        if intent.role == "client" or HANDED in entries:
            state = self._handed(state, stored, accepted)
        if checkpoint is None and state is None:  # it died before its first checkpoint
            state = run.codec.loads(entries[INPUT].data)
        if self._plan.program.machine is not None and accepted.rejection is not None:
            # The node that was waiting ends the run, so that the audit says why.
            accepted.entries.append(Entry(REJECTION, run.codec.dumps(accepted.rejection)))
            accepted.rejection = None
        is_replay = bool(wanted) and state is None
        was_rejected = before.status == "rejected" and not is_replay
        self.rejection = before.reason if was_rejected else accepted.rejection
        is_final = self.rejection is not None
        # Only the run database knows whether `update_state` has given it more to do.
        is_known = not intent.is_native and self._store.write is not None
        self.is_over = intent.role == "reader" or (is_known and before.status in OVER)
        self._open = {k: v for k, v in self._open.items() if k not in accepted.passed_on}
        budget = run.meter.budget if intent.has_budget else before.token_budget
        run.meter.restore(before.usage, budget)
        self.record = replace(
            before,
            status="rejected" if is_final else "running",
            reason=self.rejection or "",
            token_budget=budget,
            dispatch="queued" if intent.role == "worker" else None,
        )
        if intent.role == "reader":
            self.record = before
            run.pending |= {name: one for name, (one, _) in self._open.items()}
        still = [self._pending({} if is_final else self._open)] if questions else []
        return None if is_final else state, [*accepted.entries, *still, self._epoch()]

    def _check(self, stored: Stored) -> None:
        record = stored.record
        if self._intent.role == "worker" and record.status != "queued":
            raise ConflictError(f"run `{record.id}` is {record.status}, and needs no worker")
        if record.owner is not None and self._intent.role != "reader":
            raise ConflictError(
                f"run `{record.id}` is under way in {record.owner}. It can be resumed once that "
                "process has ended, or has not been heard from for its lease."
            )
        if PARENT in stored.entries and self._intent.parent is None:
            raise InputError(
                f"run `{record.id}` is a subgraph in the thread {stored.entries[PARENT].data} of "
                "another graph; resume that one"
            )
        require_same_form(stored, self._plan)

    def _answered(self, entries: Mapping[str, Entry], before: Record) -> tuple[Any, Accepted]:
        intent, run, state = self._intent, self._run, self._intent.state
        answering = Answering(run.id, self._open, entries, self._plan.editors, run.codec)
        own = [name for name, (one, _) in self._open.items() if one.kind != "interrupt"]
        by_id = f"Command(resume={{id: answer}}), where the ids are {listed(self._open)}"
        if (parent := intent.parent) is not None:
            # LangGraph would hand an answer without an id to the next question as well.
            if own and parent.has_bare_answer and not parent.answers:
                raise InputError(f"a subgraph's question is answered with {by_id}")
            accepted = answering.accept(
                {k: v for k, v in parent.answers.items() if k in self._open}
            )
            self.overrides[CONFIG_KEY_RESUME_MAP] = {**parent.answers, **accepted.passed_on}
            return state, accepted
        if state is None or (given := state.resume) is None:
            return state, Accepted()
        if before.status == "rejected":
            raise ConflictError(f"run `{run.id}` has ended, so nothing was done: {before.reason}")
        if self._is_branched and not self._open:
            raise ConflictError(
                f"update_state has made a branch of run `{run.id}`, in which its questions have "
                "not been asked. Resuming it with no answer runs the paused nodes afresh."
            )
        if intent.is_native and not _is_by_id(given):
            if not self._open and before.status != "paused":
                raise ConflictError(f"run `{run.id}` waits for no answer, so nothing was done")
            if not own and not isinstance(given, Answer):
                return state, Accepted()
            if len(self._open) != 1 or any(one.kind == "answer" for one in entries.values()):
                raise InputError(
                    f"run `{run.id}` has asked more than one question, so an answer with no id "
                    f"could be for another; answer with {by_id}"
                )
            given = dict.fromkeys(self._open, given)
        accepted = answering.accept(given)
        return replace(state, resume=accepted.passed_on), accepted

    def _handed(self, state: Any, stored: Stored, accepted: Accepted) -> Any:
        """LangGraph learns the answer to an `interrupt()` only from the call that goes on.

        So a client's answers wait for that call. None is given twice unless it is asked for again,
        since LangGraph would take it for the answer to its node's next question.
        """
        codec, entries = self._run.codec, stored.entries
        handed = codec.loads(entries[HANDED].data) if HANDED in entries else {}
        due = {name: one for name, (one, is_passed) in handed.items() if not is_passed}
        self._passed = {name: one for name, (one, is_passed) in handed.items() if is_passed}
        if self._intent.role == "client":
            # A stint that was cut short may not have got as far as LangGraph with those it took.
            unsure = self._passed if stored.record.status in ("queued", "cancelled") else {}
            kept = {name: [one, True] for name, one in unsure.items()}
            kept |= {name: [one, False] for name, one in (due | accepted.passed_on).items()}
        else:
            kept = {name: [one, True] for name, (one, _) in handed.items()}
            if due and not self._is_branched and (state is None or _is_by_id(state.resume)):
                state = replace(state or Command(), resume=due | accepted.passed_on)
        if kept or handed:
            accepted.entries.append(Entry(HANDED, codec.dumps(kept)))
        return state

    def _epoch(self) -> Entry:
        return Entry(EPOCH, json.dumps(self._run.epoch))

    def _pending(self, questions: Open) -> Entry:
        return Entry(PENDING, self._run.codec.dumps(list(map(list, questions.values()))))

    async def _checkpoint(self, config: RunnableConfig, name: str | None = None) -> Any:
        assert self._run.saver is not None
        place = {"thread_id": config["configurable"].get("thread_id"), "checkpoint_id": name}
        wanted = {"configurable": place | {"checkpoint_ns": self._run.namespace}}
        return await ask_saver(self._run.driver, self._run.saver, "get_tuple", wanted)


def require_same_form(stored: Stored, plan: Plan) -> None:
    if (record := stored.record).fingerprint != plan.fingerprint:
        old = json.loads(stored.entries[OUTLINE].data)
        changes = fingerprint.changes(old, json.loads(plan.outline_text))
        raise ChangedError(
            f"run `{record.id}` began with another form of `{record.pipeline}`, so it was left "
            f"as it is: {fingerprint.summary_of(changes, 8)}",
            changes,
        )


def _is_by_id(given: object) -> bool:
    """As LangGraph tells a map of answers from an answer that is a dict."""
    return isinstance(given, dict) and all(
        isinstance(key, str) and len(key) == 32 and set(key) <= set("0123456789abcdef")
        for key in given
    )
