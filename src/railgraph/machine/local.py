"""A machine's runs in this process: its compiled graph, under `run` and `resume`."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

from railgraph.core.drivers import Driver, TaskDriver
from railgraph.core.errors import ConfigError, InputError
from railgraph.engine import running
from railgraph.engine.compiler import Location, compile
from railgraph.engine.graph import Compiled, Graph
from railgraph.engine.machines.intake import MachineIntake
from railgraph.engine.results import Result
from railgraph.machine.machine import Machine
from railgraph.machine.outcomes import Outcome
from railgraph.runs.audit import Audit


class Local:
    def __init__(
        self, machine: Machine[Any], db: Location | None, options: Mapping[str, Any]
    ) -> None:
        self._machine, self._db, self._options = machine, db, options
        self._graph: Compiled | None = None
        self._compiling = threading.Lock()

    async def run(
        self, driver: Driver, input: object, run_id: str | None, context: object
    ) -> Outcome[Any]:
        graph = await driver.block(self._compiled)
        if isinstance(driver, TaskDriver):
            return _outcome(graph, await running.arun(graph, input, run_id=run_id, context=context))
        return _outcome(graph, running.run(graph, input, run_id=run_id, context=context))

    async def resume(
        self, driver: Driver, run_id: str, answers: running.Answers | None, context: object
    ) -> Outcome[Any]:
        graph = await driver.block(self._compiled)
        if isinstance(driver, TaskDriver):
            return _outcome(graph, await running.aresume(graph, run_id, answers, context=context))
        return _outcome(graph, running.resume(graph, run_id, answers, context=context))

    def audit(self, run_id: str) -> Audit:
        if self._db is None:
            raise ConfigError("with no db=, a run's audit is only in its outcome")
        from railgraph.engine.machines.stored import read_audit  # SQLAlchemy is slow to import
        from railgraph.runs.database import Database

        db = Database(self._db)
        if (audit := read_audit(db, run_id) if db.is_set_up() else None) is None:
            raise InputError(f"{db.name} has no run `{run_id}` of a machine")
        return audit

    def _compiled(self) -> Compiled:
        with self._compiling:
            if self._graph is None:
                self._graph = compile(self._machine, db=self._db, **self._options)
            return self._graph


def _outcome(graph: Compiled, result: Result) -> Outcome[Any]:
    assert isinstance(graph, Graph) and isinstance(graph.plan.intake, MachineIntake)
    assert result.status in ("completed", "paused", "rejected")
    state, audit = graph.plan.intake.gate.states.of(result.outputs), result.audit
    done = audit.path, result.reason, result.pending, result.usage, audit
    return Outcome(result.run_id, result.status, state, *done)
