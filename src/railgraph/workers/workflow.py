"""The one workflow. It knows a run by its id alone, and has a worker see to it when it is woken."""

from __future__ import annotations

import functools
from datetime import timedelta

from temporalio import workflow
from temporalio.common import Priority, RetryPolicy
from temporalio.exceptions import ActivityError, CancelledError

WORKFLOW, ACTIVITY, WAKE = "railgraph.run", "railgraph.work", "wake"
URGENT = Priority(priority_key=1)

# It is the run database that counts a run's tries, since only it knows what came of them.
_RETRIES = RetryPolicy(timedelta(seconds=1), maximum_interval=timedelta(seconds=2))
_LONGEST = timedelta(days=3650)


@workflow.defn(name=WORKFLOW, sandboxed=False)
class RunWorkflow:
    """It ends when its run pauses. Temporal lets no workflow end on a signal that it has not seen,
    and begins a new one for a signal that comes later, so no answer falls between the two.
    """

    def __init__(self) -> None:
        self._is_woken = False

    @workflow.signal(name=WAKE)
    def wake(self) -> None:
        self._is_woken = True

    @workflow.run
    async def run(self, run_id: str, heartbeat_seconds: float) -> None:
        while self._is_woken:
            self._is_woken = False
            work = functools.partial(
                workflow.execute_activity,
                ACTIVITY,
                run_id,
                start_to_close_timeout=_LONGEST,
                heartbeat_timeout=timedelta(seconds=heartbeat_seconds),
            )
            try:
                await work(retry_policy=RetryPolicy(maximum_attempts=1))
            except ActivityError as error:
                if isinstance(error.cause, CancelledError):
                    raise
                # A plain retry would wait behind all the runs that are queued.
                await work(retry_policy=_RETRIES, priority=URGENT)
