"""`ControlManager`: runs a machine in this process, or against a control server."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, Unpack

from pydantic import BaseModel

from railgraph.core.contracts import brief
from railgraph.core.drivers import Driver, TaskDriver, ThreadDriver, finish
from railgraph.core.errors import ConfigError
from railgraph.core.settings import SettingOptions, Settings
from railgraph.machine.machine import Machine
from railgraph.machine.outcomes import Outcome
from railgraph.runs.audit import Audit

if TYPE_CHECKING:
    from langgraph.checkpoint.base import BaseCheckpointSaver

    from railgraph.engine.compiler import Functions, Location, Prompts, Tools
    from railgraph.engine.running import Answers
    from railgraph.models.resolve import ModelLike

S = TypeVar("S", bound=BaseModel)


class Control(Protocol):
    """Whoever decides and commits."""

    async def run(
        self, driver: Driver, input: object, run_id: str | None, context: object
    ) -> Outcome[Any]: ...

    async def resume(
        self, driver: Driver, run_id: str, answers: Answers | None, context: object
    ) -> Outcome[Any]: ...

    def audit(self, run_id: str) -> Audit: ...


class ControlManager(Generic[S]):
    """Runs a machine, in this process or against a control server.

    With `url` and `api_key`, or `RAILGRAPH_URL` and `RAILGRAPH_API_KEY`, a server decides.
    Only the handlers then run here, and the server uses its own models, prompts, tools and
    database. Otherwise these and any limits are as for `compile`, which is done at the first run.
    """

    def __init__(
        self,
        machine: Machine[S],
        *,
        models: Mapping[str, ModelLike] | ModelLike | None = None,
        prompts: Prompts | None = None,
        functions: Functions | None = None,
        tools: Tools | None = None,
        db: Location | None = None,
        checkpointer: BaseCheckpointSaver[Any] | None = None,
        url: str | None = None,
        api_key: str | None = None,
        **limits: Unpack[SettingOptions],
    ) -> None:
        if not isinstance(machine, Machine):
            raise ConfigError(f"a ControlManager takes a Machine, not {brief(machine)}")
        for keyword in limits.keys() - SettingOptions.__optional_keys__:
            raise TypeError(f"ControlManager got an unexpected keyword argument '{keyword}'")
        Settings().updated(**limits)
        self.machine, self._functions = machine, functions or {}
        url = (os.environ.get("RAILGRAPH_URL") or None) if url is None else url
        api_key = (os.environ.get("RAILGRAPH_API_KEY") or None) if api_key is None else api_key
        self._control: Control
        if url is None and api_key is None:
            from railgraph.machine.local import Local

            named = {"models": models, "prompts": prompts, "functions": functions, "tools": tools}
            self._control = Local(machine, db, {**named, **limits, "checkpointer": checkpointer})
        elif url is None or api_key is None:
            lacking = "url= or RAILGRAPH_URL" if url is None else "api_key= or RAILGRAPH_API_KEY"
            raise ConfigError(
                f"a control server needs an address and a key, and there is no {lacking}. "
                "Give neither to run locally."
            )
        else:
            from railgraph.machine.remote import Remote

            self._control = Remote(machine, self._functions, url, api_key)

    def run(
        self, input: object = None, *, run_id: str | None = None, context: object = None
    ) -> Outcome[S]:
        """Run until it ends or pauses. `input` is a state, or a dict of its fields.

        A step that the gate refuses ends the run as `"rejected"`. A node that fails raises
        `NodeError`, and commits nothing.
        """
        return finish(self._control.run(ThreadDriver(1), input, run_id, context))

    async def arun(
        self, input: object = None, *, run_id: str | None = None, context: object = None
    ) -> Outcome[S]:
        """`run`, on the running event loop."""
        with contextlib.closing(TaskDriver(1)) as driver:
            return await self._control.run(driver, input, run_id, context)

    def resume(
        self, run_id: str, answers: Answers | None = None, *, context: object = None
    ) -> Outcome[S]:
        """Carry a run on after a pause, a failure or a crash."""
        return finish(self._control.resume(ThreadDriver(1), run_id, answers, context))

    async def aresume(
        self, run_id: str, answers: Answers | None = None, *, context: object = None
    ) -> Outcome[S]:
        """`resume`, on the running event loop."""
        with contextlib.closing(TaskDriver(1)) as driver:
            return await self._control.resume(driver, run_id, answers, context)

    def audit(self, run_id: str) -> Audit:
        """The audit of a stored run. Raises `AuditError` if it was changed."""
        return self._control.audit(run_id)

    def replay(self, run_id: str) -> S:
        """The state that a stored run's audit leads to, as `Machine.replay` finds it."""
        return self.machine._replay(self.audit(run_id), self._functions)
