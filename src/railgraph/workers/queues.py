"""The task queue of one form of one pipeline in one database, and the way to Temporal."""

from __future__ import annotations

import asyncio
import hashlib
import re
import time
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from temporalio import client as temporal
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.common import Priority
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from railgraph.core.contracts import brief
from railgraph.core.drivers import in_thread
from railgraph.core.errors import ConfigError, TemporalError
from railgraph.core.secrets import redact
from railgraph.engine.graph import Compiled
from railgraph.engine.running import checked_graph
from railgraph.runs import dispatching
from railgraph.workers.workflow import URGENT, WAKE, WORKFLOW

T = TypeVar("T")

_ADDRESS = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):\d{1,5}")
_CALL = timedelta(seconds=10)
_LONGEST_ID = 255
"""In bytes. Temporal takes 1,000, but its SQL stores have a column of this width."""
_POLL_SECONDS = 75
"""A worker asks Temporal for work at least once a minute."""


async def blocking(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(in_thread(work))


class Queue:
    """Nothing is reached before `open`."""

    def __init__(self, graph: Compiled, address: str) -> None:
        self.graph = checked_graph(graph, (), ())
        self.plan, self.address = self.graph.plan, address
        if not isinstance(address, str) or not _ADDRESS.fullmatch(address):
            example = "HOST:PORT, such as localhost:7233"
            raise ConfigError(f"the address of Temporal is {example}, not {brief(address)}")
        if (db := self.plan.db) is None or db.is_sqlite:
            why = "a SQLite file cannot be shared between machines" if db else "this graph has none"
            raise ConfigError(
                f"workers and their clients meet in one run database, and {why}. Give a "
                "PostgreSQL database, postgresql://user@host/name, as --db or db=."
            )
        self.db, self.name = db, ""
        self.heartbeat_seconds = max(2.0, db.lease * 2 / 3)
        """Temporal gives a silent worker up shortly before the database does."""
        self._client: temporal.Client | None = None

    async def open(self) -> temporal.Client:
        if self._client is None:
            identity = await blocking(lambda: dispatching.identity_of(self.db))
            self.name = (
                f"railgraph/{identity}/{self.plan.program.name[:64]}/{self.plan.fingerprint}"
            )
            self._client = await self._connect()
        return self._client

    async def wake(self, run_id: str, token: str) -> None:
        """Have a worker look at the run. To do so twice does no harm."""
        await self._signal(self._workflow_id(run_id), run_id, Priority.default)
        await blocking(lambda: dispatching.note_sent(self.db, run_id, token))

    async def hurry(self, run_id: str) -> None:
        """If Temporal has given up the run's try and has yet to offer the next, offer one now.

        The next needs a workflow task, which waits behind those of all the runs being started.
        """
        usual = (await self.open()).get_workflow_handle(self._workflow_id(run_id))
        try:
            if (await usual.describe(rpc_timeout=_CALL)).raw_description.pending_activities:
                return
        except RPCError as error:
            if error.status is not RPCStatusCode.NOT_FOUND:
                raise self._unusable(error) from None
        await self._signal(self._workflow_id(run_id, "urgent/"), run_id, URGENT)

    async def is_served(self) -> bool:
        try:
            return await self._is_polled(await self.open())
        except RPCError as error:
            raise self._unusable(error) from None

    def _workflow_id(self, run_id: str, prefix: str = "") -> str:
        name = f"{prefix}{self.name}/{run_id}"
        if len(name.encode()) <= _LONGEST_ID:
            return name
        return f"railgraph/{hashlib.sha256(name.encode()).hexdigest()}"

    async def _signal(self, workflow_id: str, run_id: str, priority: Priority) -> None:
        try:
            await (await self.open()).start_workflow(
                WORKFLOW,
                args=[run_id, self.heartbeat_seconds],
                id=workflow_id,
                task_queue=self.name,
                task_timeout=timedelta(seconds=min(self.heartbeat_seconds / 2 + 1, 10)),
                start_signal=WAKE,
                priority=priority,
                rpc_timeout=_CALL,
            )
        except RPCError as error:
            raise self._unusable(error) from None

    async def _connect(self) -> temporal.Client:
        secrets = []
        try:
            config = ClientConfig.load_client_connect_config()
            secrets.append(config.get("api_key", ""))
            config["target_host"] = self.address
            async with asyncio.timeout(_CALL.total_seconds()):
                client = await temporal.Client.connect(**config)
                await self._is_polled(client)  # which needs the namespace, and the right to use it
        except (RuntimeError, ValueError, OSError, RPCError) as error:
            raise self._unusable(error, *secrets) from None
        return client

    async def _is_polled(self, client: temporal.Client) -> bool:
        # A worker that has all the runs that it may take still asks for workflow tasks.
        request = DescribeTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=self.name),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        found = await client.workflow_service.describe_task_queue(request, timeout=_CALL)
        since = time.time() - _POLL_SECONDS
        return any(one.last_access_time.seconds > since for one in found.pollers)

    def _unusable(self, error: Exception, *secrets: str) -> TemporalError:
        said = redact(" ".join(str(error).split()), secrets) or "it does not answer"
        return TemporalError(f"Temporal at {self.address} cannot be used: {said}")
