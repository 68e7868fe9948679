"""Carries out submissions, each at most once, on the machine's own compiled graph.

A handler is a question at which the graph pauses, and a client's result is the answer. A run's
stored id begins with that of its key, so no key can name the run of another.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import threading
import uuid
import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from langgraph.types import Command

from railgraph.control import receipts
from railgraph.control.refusals import RefusedError
from railgraph.control.views import view_of
from railgraph.core.answers import Answer, Approve, Edit, Reject
from railgraph.core.codec import UnreadableError
from railgraph.core.errors import (
    BudgetError,
    ConfigError,
    ConflictError,
    InputError,
    NodeError,
)
from railgraph.core.names import listed
from railgraph.engine.compiler import Checked, Location
from railgraph.engine.durable.answering import answer_key
from railgraph.engine.machines.intake import MachineIntake, Sent
from railgraph.engine.machines.stored import read_audit
from railgraph.engine.running import resume, run_with_note
from railgraph.ir import fingerprint
from railgraph.ir.steps import with_context_of
from railgraph.machine import protocol
from railgraph.machine.protocol import About, Decision, Entries, Resume, Start, Step, Submission
from railgraph.runs import catalog
from railgraph.runs.records import OUTLINE, Entry, Stored

_TURN_SECONDS = 5.0


class Service:
    """Its methods block, and give a `View` as JSON or raise `RefusedError`."""

    def __init__(self, checked: Checked, db: Location) -> None:
        program = checked.program
        if (machine := program.machine) is None:
            raise ConfigError(f"`{program.name}` is no Machine, and only a machine can be served")
        own = [step for step in program.steps if machine.stages[step.name].kind != "handler"]
        served = replace(with_context_of(program, own), machine=replace(machine, is_served=True))
        if needed := [one.name for one in served.context if one.required]:
            raise ConfigError(
                f"a node that runs on the server takes {listed(needed)} from a context, which "
                "only a client's handlers are given. Give the parameter a default."
            )
        self._graph = replace(checked, program=served).graph(db=db)
        plan = self._graph.plan
        assert plan.db is not None and isinstance(plan.intake, MachineIntake)
        self.db, self._gate = plan.db, plan.intake.gate
        outline = dict(protocol.outline_of(program))
        version = fingerprint.fingerprint_of(outline)
        self.about = About(machine=program.name, version=version, outline=outline)
        self._turns: weakref.WeakValueDictionary[str, threading.Semaphore]
        self._turns, self._finding = weakref.WeakValueDictionary(), threading.Lock()

    def start(self, holder: str, body: Start) -> str:
        if body.machine != self.about.machine:
            message = f"this server has the machine `{self.about.machine}`, and no other"
            raise RefusedError("version", message)
        run_id = body.run_id or uuid.uuid4().hex

        def given(stored: Stored | None) -> object:
            if stored is not None:
                message = f"the server already has a run `{run_id}`. Give another run_id"
                raise RefusedError("exists", f"{message}, or carry it on with resume.")
            if body.typed is None:
                return Sent(body.input)
            return self._typed(body.typed, dict | self._gate.machine.state | None) or {}

        return self._once(holder, run_id, body, given)

    def submit(self, holder: str, run_id: str, body: Step) -> str:
        result = body.model_dump(include={"writes", "next", "refusal"}) | {"form": "json"}
        if body.typed is not None:
            result |= {"writes": self._typed(body.typed, dict), "form": "python"}
            if not all(type(name) is str for name in result["writes"]):
                raise RefusedError("invalid", "`typed` has a key that is no field's name")
        return self._answer(holder, run_id, body, {body.task: Edit(result)})

    def resume(self, holder: str, run_id: str, body: Resume) -> str:
        if body.answers:
            answers = {name: self._answer_of(one) for name, one in body.answers.items()}
            return self._answer(holder, run_id, body, answers)
        self._check_version(body)
        with self._turn(name := f"{holder}/{run_id}"):
            self._carry_on(self._read(name, run_id))
            return self.view(holder, run_id)

    def view(self, holder: str, run_id: str) -> str:
        stored = self._read(f"{holder}/{run_id}", run_id)
        return view_of(run_id, stored, self._gate).model_dump_json()

    def audit(self, holder: str, run_id: str) -> str:
        if (audit := read_audit(self.db, f"{holder}/{run_id}")) is None:
            raise _unknown(run_id)
        entries = Entries.model_construct(entries=[one.to_dict() for one in audit])
        return json.dumps(dict(entries))

    def _answer(self, holder: str, run_id: str, body: Submission, given: dict[str, Answer]) -> str:
        def command(stored: Stored | None) -> object:
            if stored is None:
                raise _unknown(run_id)
            self._check_form(stored, run_id)
            is_step, what = isinstance(body, Step), "task" if isinstance(body, Step) else "question"
            asked = [q.id for q in catalog.questions_of(stored) if (q.kind == "handler") == is_step]
            for name in (name for name in given if name not in asked):
                if answer_key(name) in stored.entries:
                    message = f"the {what} `{name}` of run `{run_id}` has been answered already"
                    raise RefusedError("conflict", f"{message}, so nothing was done")
                message = f"run `{run_id}` has no open {what} {name!r}"
                raise RefusedError("invalid", f"{message}. It waits for {listed(asked) or 'none'}.")
            return Command(resume=given)

        return self._once(holder, run_id, body, command)

    def _answer_of(self, given: Decision) -> Answer:
        if given.verdict == "edit":
            return Edit(given.value if given.typed is None else self._typed(given.typed, object))
        return Approve() if given.verdict == "approve" else Reject(given.reason)

    def _typed(self, text: str, kind: Any) -> Any:
        try:
            value = self._graph.plan.codec.loads_foreign(text)
        except UnreadableError as error:
            raise RefusedError("invalid", f"`typed` cannot be read: {error}") from None
        if not isinstance(value, kind):
            raise RefusedError("invalid", f"`typed` holds a `{type(value).__name__}`, not a dict")
        return value

    def _once(
        self, holder: str, run_id: str, body: Submission, act: Callable[[Stored | None], object]
    ) -> str:
        """The note tells that this very submission was taken, if no receipt gets written."""
        self._check_version(body)
        text = json.dumps([type(body).__name__, body.model_dump()], sort_keys=True)
        request, name = hashlib.sha256(text.encode()).hexdigest(), f"{holder}/{run_id}"
        note = Entry(f"request {request}", "true")
        with self._turn(name):
            stored = catalog.read_run(self.db, name)
            if stored is not None and note.key in stored.entries:
                if answer := receipts.receipt_of(self.db, name, request):
                    return answer
                self._check_form(stored, run_id)
                self._carry_on(stored)
            else:
                with self._engine(name, stored):
                    run_with_note(self._graph, name, act(stored), note)
            view = view_of(run_id, self._read(name, run_id), self._gate)
            if view.status in ("running", "interrupted"):
                return view.model_dump_json()
            return receipts.keep_receipt(self.db, name, request, view.model_dump_json())

    def _carry_on(self, stored: Stored) -> None:
        record = stored.record
        if record.status in ("failed", "interrupted", "running"):
            with self._engine(record.id, stored):
                resume(self._graph, record.id)

    @contextlib.contextmanager
    def _engine(self, name: str, before: Stored | None) -> Iterator[None]:
        run_id = name.partition("/")[2]
        try:
            yield
        except (NodeError, BudgetError):
            return  # it is stored with the run
        except ConflictError:  # another server has it; the next attempt finds what that one did
            raise _busy(run_id) from None
        except InputError as error:
            now = catalog.record_of(self.db, name)
            if now is not None and (before is None or now.revision != before.record.revision):
                raise _busy(run_id) from None
            raise RefusedError("invalid", str(error).replace(name, run_id)) from None

    @contextlib.contextmanager
    def _turn(self, name: str) -> Iterator[None]:
        with self._finding:
            turn = self._turns.setdefault(name, threading.Semaphore())
        if not turn.acquire(timeout=_TURN_SECONDS):
            raise _busy(name.partition("/")[2])
        try:
            yield
        finally:
            turn.release()

    def _read(self, name: str, run_id: str) -> Stored:
        if (stored := catalog.read_run(self.db, name)) is None:
            raise _unknown(run_id)
        self._check_form(stored, run_id)
        return stored

    def _check_version(self, body: Submission) -> None:
        if body.version != self.about.version:
            message = f"the server has another version of `{self.about.machine}`"
            raise RefusedError("version", f"{message}, so nothing was done")

    def _check_form(self, stored: Stored, run_id: str) -> None:
        if stored.record.fingerprint != (plan := self._graph.plan).fingerprint:
            old = json.loads(stored.entries[OUTLINE].data)
            changes = fingerprint.summary_of(
                fingerprint.changes(old, json.loads(plan.outline_text)), 8
            )
            message = f"run `{run_id}` began with another form of `{stored.record.pipeline}`"
            raise RefusedError("version", f"{message}, so it was left as it is: {changes}")


def _unknown(run_id: str) -> RefusedError:
    return RefusedError("not_found", f"the server has no run `{run_id}` for this key")


def _busy(run_id: str) -> RefusedError:
    return RefusedError("busy", f"run `{run_id}` is under way; send this again")
