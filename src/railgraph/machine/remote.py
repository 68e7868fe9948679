"""A machine's runs on a control server. This process only runs the handlers."""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from railgraph.core.answers import Pending
from railgraph.core.contracts import brief
from railgraph.core.drivers import Driver, ThreadDriver, finish
from railgraph.core.errors import ChangedError, ConfigError, ControlError, NodeError, reason_of
from railgraph.core.secrets import redact, secrets_in
from railgraph.engine.calls import bound
from railgraph.engine.machines.intake import MachineIntake
from railgraph.engine.machines.proposals import proposal_of
from railgraph.engine.machines.proposing import values_for
from railgraph.engine.machines.states import values_of
from railgraph.engine.running import Answers, by_id
from railgraph.ir import fingerprint
from railgraph.ir.steps import Script, with_context_of
from railgraph.machine import protocol, sending
from railgraph.machine.connection import Connection
from railgraph.machine.machine import Machine
from railgraph.machine.outcomes import Outcome
from railgraph.machine.protocol import About, Entries, Resume, Start, Step, Task, View
from railgraph.runs.audit import Audit
from railgraph.runs.records import usage_from

_MOST_STALLS = 20
"""Times that a run is found to have been interrupted on the server, within one command."""


class Remote:
    def __init__(
        self,
        machine: Machine[Any],
        functions: Mapping[str, Callable[..., Any]],
        url: str,
        api_key: str,
    ) -> None:
        self._connection = Connection(url, api_key)
        program = machine._without_models(functions, "missing-function", "bad-signature")
        assert program.machine is not None
        stages = program.machine.stages
        self._steps = {s.name: s for s in program.steps if stages[s.name].kind == "handler"}
        self._intake = MachineIntake(with_context_of(program, self._steps.values()))
        self._gate = self._intake.gate
        self._outline = protocol.outline_of(program)
        self._version = fingerprint.fingerprint_of(self._outline)
        self._unsent: dict[str, Step] = {}
        """By task: the results that the server may not have got, so that no handler runs again."""

    async def run(
        self, driver: Driver, input: object, run_id: str | None, context: object
    ) -> Outcome[Any]:
        run_id = uuid.uuid4().hex[:12] if run_id is None else _checked(run_id)
        given, resources = sending.input_of(self._intake, input), self._intake.resources(context)
        start = Start(machine=self._gate.machine.name, run_id=run_id, typed=given, **self._stamp())
        return await self._follow(driver, run_id, "/runs", start, resources)

    async def resume(
        self, driver: Driver, run_id: str, answers: Answers | None, context: object
    ) -> Outcome[Any]:
        codec, resources = self._gate.states.codec, self._intake.resources(context)
        given = {str(k): sending.decision_of(codec, v) for k, v in by_id(answers).items()}
        body = Resume(answers=given, **self._stamp())
        return await self._follow(
            driver, run_id, f"/runs/{_checked(run_id)}/resume", body, resources
        )

    def audit(self, run_id: str) -> Audit:
        return finish(self._audit(ThreadDriver(1), _checked(run_id), is_first=True))

    async def _follow(
        self, driver: Driver, run_id: str, path: str, body: BaseModel, resources: Mapping[str, Any]
    ) -> Outcome[Any]:
        """The execute/commit loop."""
        view = await self._post(driver, path, body, is_first=True)
        stalls = 0
        try:
            while view.status in ("waiting", "interrupted", "running"):
                if (task := view.task) is None:
                    if (stalls := stalls + 1) > _MOST_STALLS:
                        raise ControlError(f"the server leaves the run {view.status}")
                    view = await self._post(
                        driver, f"/runs/{run_id}/resume", Resume(**self._stamp())
                    )
                    continue
                if task.id not in self._unsent:
                    self._unsent[task.id] = await self._execute(driver, view, task, resources)
                view = await self._post(driver, f"/runs/{run_id}/steps", self._unsent[task.id])
                self._unsent.pop(task.id, None)
            if view.status == "failed":
                raise self._failure(view, view.reason)
            audit = Audit((await self._audit(driver, run_id))[: view.audit_length])
        except ControlError as error:
            first = "raise its --max-body and " * (error.status == 413)
            message = f"{error}. To carry the run on, {first}call resume({run_id!r})."
            raise ControlError(message, error.status) from None
        audit.verify(view.audit_head)
        pending = [
            Pending(q.id, q.node, q.payload, q.kind, q.value, (*q.path,)) for q in view.pending
        ]
        status: Any = view.status
        done = view.path, view.reason, pending, usage_from(json.dumps(view.usage)), audit
        return Outcome(run_id, status, self._state(view), *done)

    async def _execute(
        self, driver: Driver, view: View, task: Task, resources: Mapping[str, Any]
    ) -> Step:
        step, state = self._steps[task.node], self._state(view)
        assert isinstance(step.body, Script)
        shared = frozenset(read.name for read in step.reads if read.origin == "context")
        call = bound(step.body, values_for(step, state, task.id, resources), shared)
        try:
            returned = await driver.call(call, is_async=step.body.is_async)
        except Exception as error:
            raise self._failure(view, redact(reason_of(error), secrets_in(resources))) from error
        fields = sending.step_of(self._gate.states.codec, proposal_of(returned))
        return Step(task=task.id, **fields, **self._stamp())

    async def _post(
        self, driver: Driver, path: str, body: BaseModel, *, is_first: bool = False
    ) -> View:
        try:
            return await self._connection.call(driver, path, body, View, is_first=is_first)
        except ChangedError as error:
            theirs = await self._connection.call(driver, "/machine", None, About, is_first=False)
            if not (changes := fingerprint.changes(theirs.outline, self._outline)):
                raise
            message = f"{error}. In this copy, {fingerprint.summary_of(changes, 8)}"
            raise ChangedError(message, changes) from None

    async def _audit(self, driver: Driver, run_id: str, *, is_first: bool = False) -> Audit:
        path = f"/runs/{run_id}/audit"
        found = await self._connection.call(driver, path, None, Entries, is_first=is_first)
        audit = Audit.from_dicts(found.entries)
        audit.verify()
        return audit

    def _stamp(self) -> dict[str, Any]:
        return {"version": self._version, "request_id": uuid.uuid4().hex}

    def _state(self, view: View) -> BaseModel:
        return self._gate.states.of(self._gate.states.codec.loads(view.typed_state))

    def _failure(self, view: View, reason: str) -> NodeError:
        error = NodeError((str(view.node),), view.run_id, reason)
        error.outputs = values_of(self._state(view)) if view.audit_length else {}
        error.usage = usage_from(json.dumps(view.usage))
        return error


def _checked(run_id: object) -> str:
    if not isinstance(run_id, str) or not re.fullmatch(protocol.RUN_ID, run_id):
        rule = "up to 128 letters, digits and `._:@+=-`, and begins with a letter or a digit"
        raise ConfigError(f"the id of a run on a server has {rule}, unlike {brief(run_id)}")
    return run_id
