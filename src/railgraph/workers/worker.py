"""Takes runs from Temporal, and carries each on from what the run database holds."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio import worker as temporal
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from railgraph.core.contracts import brief
from railgraph.core.drivers import Driver, TaskDriver, ThreadDriver, finish, in_thread
from railgraph.core.errors import ConfigError, ConflictError, StorageError, TemporalError, reason_of
from railgraph.core.secrets import redact, secrets_in
from railgraph.engine.graph import Compiled
from railgraph.engine.running import Begun, Options
from railgraph.engine.starting import Start
from railgraph.runs import catalog, dispatching
from railgraph.runs.records import CONCURRENCY, Record, Stored
from railgraph.workers.queues import Queue, blocking
from railgraph.workers.tries import Tries, give_up
from railgraph.workers.workflow import ACTIVITY, RunWorkflow

_GLANCE = 0.5
_UNSENT_SECONDS = 5.0
"""A client that has not told Temporal of its run by then is taken to have died."""


class Worker:
    """Takes runs from Temporal, at most `jobs` at a time, and gives each of them `context`.

    `grace` is the seconds for which its runs go on after `stop`. `log` is told what it does.
    """

    def __init__(
        self,
        graph: Compiled,
        temporal: str,
        *,
        context: object = None,
        jobs: int = 8,
        grace: float = 20.0,
        log: Callable[[str], None] | None = None,
    ) -> None:
        self._queue = Queue(graph, temporal)
        if type(jobs) is not int or jobs < 1:
            raise ConfigError(f"jobs= takes a whole number from 1, not {brief(jobs)}")
        if not isinstance(grace, int | float) or not 0 <= grace <= 86_400:
            raise ConfigError(f"grace= takes from 0 to 86,400 seconds, not {brief(grace)}")
        self._secrets = secrets_in(self._queue.plan.intake.resources(context))
        self._context, self._jobs, self._grace = context, jobs, grace
        self._log = log or (lambda _: None)
        self._driver: Callable[[int], Driver] = TaskDriver
        self._starts: dict[Start, str] = {}
        self._stopped: Future[float] = Future()
        """When the grace ends."""
        self._stopped.set_running_or_notify_cancel()
        self._has_suspect = False

    def serve(self) -> None:
        """Work until `stop`, SIGTERM or Ctrl-C, and then drain. A second signal does not wait."""
        self._driver = ThreadDriver
        outcome = in_thread(lambda: asyncio.run(self.aserve()))
        with _sigterm_as_ctrl_c():
            try:
                _wait_for(outcome)
            except KeyboardInterrupt:
                self.stop()
                _wait_for(outcome)

    async def aserve(self) -> None:
        """`serve`, with the runs on the running event loop. Cancelling it is `stop`."""
        queue = self._queue
        worker = temporal.Worker(
            await queue.open(),
            task_queue=queue.name,
            workflows=[RunWorkflow],
            activities=[self._activity],
            max_concurrent_activities=self._jobs,
            max_cached_workflows=0,  # or a workflow would wait for the dead worker that had it
            # Each request that a frozen worker has left open can swallow a try, for its timeout.
            activity_task_poller_behavior=temporal.PollerBehaviorSimpleMaximum(1),
            workflow_task_poller_behavior=temporal.PollerBehaviorSimpleMaximum(2),
            disable_eager_activity_execution=True,
            max_heartbeat_throttle_interval=timedelta(seconds=queue.heartbeat_seconds / 4),
            graceful_shutdown_timeout=timedelta(seconds=self._grace),
        )
        polling = asyncio.create_task(worker.run())
        tending = asyncio.gather(
            self._repeat(self._stop_unwanted, _GLANCE),
            self._repeat(self._send_unsent, _UNSENT_SECONDS / 2),
            self._repeat(self._hurry_lapsed, queue.heartbeat_seconds / 4),
        )
        name, form = queue.plan.program.name, queue.plan.fingerprint[:12]
        self._log(f"serving `{name}` ({form}) from {queue.db.name}, {self._jobs} runs at a time")
        try:
            stopped: asyncio.Future[Any] = asyncio.wrap_future(self._stopped)
            await asyncio.wait([polling, stopped], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.stop()
            self._log(f"draining, with {len(self._starts)} under way")
            await worker.shutdown()
            tending.cancel()
            error, _ = await asyncio.gather(polling, tending, return_exceptions=True)
        if error is not None:
            raise TemporalError(f"Temporal at {queue.address} stopped this worker: {error}")

    def stop(self) -> None:
        """Take no more runs. After the grace, each is given back when its calls have ended."""
        with contextlib.suppress(InvalidStateError):
            self._stopped.set_result(time.monotonic() + self._grace)

    @activity.defn(name=ACTIVITY)
    async def _activity(self, run_id: str) -> None:
        work = asyncio.create_task(self._see_to(run_id))
        while not work.done():
            activity.heartbeat()
            # The lease says whose the run is, so it goes on even if Temporal has given this try up.
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.wait([work], timeout=self._queue.heartbeat_seconds / 5)
        if (error := work.exception()) is not None:  # its text stays out of Temporal's history
            self._log(f"run {run_id} will be tried again: {self._reason(error)}")
        if error is not None or not work.result():
            quiet = ApplicationErrorCategory.BENIGN
            raise ApplicationError("the run is to be looked at again", category=quiet)

    async def _see_to(self, run_id: str) -> bool:
        """Whether the run needs no more of the workers."""
        db = self._queue.db
        if await self._is_held(run_id):
            return False
        if (stored := await blocking(lambda: catalog.read_run(db, run_id))) is None:
            return True
        record, tries, plan = stored.record, Tries.of(stored), self._queue.plan
        if (record.pipeline, record.fingerprint) != (plan.program.name, plan.fingerprint):
            return True  # ours was deleted, and this one has its id
        if record.status != "queued":  # if a worker has it, that may be dead with time on its lease
            return not _is_a_workers(record)
        if (reason := tries.verdict) is None:
            # Runs that died beside a killer are kept apart from it, and so are not blamed for it.
            if self._stopped.done() or (tries.is_suspect and self._has_suspect):
                return False
            reason = await self._carry_on(stored, tries)
        now = await blocking(lambda: catalog.record_of(db, run_id))
        if reason is not None and (queued := now) is not None and queued.status == "queued":
            await blocking(lambda: give_up(db, queued, reason))
            now = await blocking(lambda: catalog.record_of(db, run_id))
        if now is not None:
            self._log(f"run {run_id} {now.status}{f': {now.reason}' if now.reason else ''}")
        return now is None or now.status not in ("queued", "running")

    async def _is_held(self, run_id: str) -> bool:
        """For a try that has long been retried, as it is while another worker has the run.

        That one's lease may be over only because the database was away, so it gets time to renew.
        """
        db, info, beat = self._queue.db, activity.info(), self._queue.heartbeat_seconds
        if (info.current_attempt_scheduled_time - info.scheduled_time).total_seconds() <= beat:
            return False
        record = await blocking(lambda: catalog.record_of(db, run_id))
        if record is not None and record.status == "queued":
            await asyncio.sleep(beat / 2)
        return record is not None and _is_a_workers(record)

    async def _carry_on(self, stored: Stored, tries: Tries) -> str | None:
        """Why it cannot go on, if the run's own record might not say so."""
        run_id, limit = stored.record.id, json.loads(stored.entries[CONCURRENCY].data)
        options: Options = {"run_id": run_id, "context": self._context, "max_concurrency": limit}
        graph, notes = self._queue.graph, (tries.note(),)
        begun = Begun(graph, self._driver, None, options, None, notes, role="worker")
        self._starts[begun.start] = run_id
        self._has_suspect |= tries.is_suspect
        try:
            if self._driver is TaskDriver:
                await begun.complete()
            else:
                await blocking(lambda: finish(begun.complete()))
        except StorageError:
            raise
        except ConflictError:
            pass
        except BaseException as error:  # a node's `sys.exit` too ends only its own run
            stint, run = begun.start.stint, begun.start.frame.site.run
            is_recorded = run.journal and stint and stint.record.status == "failed"
            if not (is_recorded or run.is_left):
                return self._reason(error)
        finally:
            del self._starts[begun.start]
            self._has_suspect &= not tries.is_suspect
        return None

    async def _repeat(self, chore: Callable[[], Awaitable[None]], seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            with contextlib.suppress(StorageError, TemporalError):
                await chore()

    async def _stop_unwanted(self) -> None:
        starts = self._starts.copy()
        ids = unwanted = [*starts.values()]
        if ids and not (self._stopped.done() and time.monotonic() > self._stopped.result()):
            unwanted = await blocking(lambda: dispatching.cancelled(self._queue.db, ids))
        for start, run_id in starts.items():
            if run_id in unwanted:
                is_news = not start.frame.site.run.is_left
                start.stop()
                if is_news:
                    self._log(f"run {run_id} stops once its calls under way are stored")

    async def _send_unsent(self) -> None:
        db, plan = self._queue.db, self._queue.plan
        ours = plan.program.name, plan.fingerprint, _UNSENT_SECONDS
        for run_id, token in await blocking(lambda: dispatching.unsent(db, *ours)):
            await self._queue.wake(run_id, token)

    async def _hurry_lapsed(self) -> None:
        db, plan = self._queue.db, self._queue.plan
        ours = plan.program.name, plan.fingerprint
        for run_id in await blocking(lambda: dispatching.lapsed(db, *ours)):
            await self._queue.hurry(run_id)

    def _reason(self, error: BaseException) -> str:
        return redact(reason_of(error), self._secrets)


def _is_a_workers(record: Record) -> bool:
    return (record.status, record.dispatch) == ("running", "queued")


@contextlib.contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    """Unless the program handles it itself."""
    pid, is_main = os.getpid(), threading.current_thread() is threading.main_thread()

    def interrupt(*_: object) -> None:
        if os.getpid() != pid:  # a node's pool of processes is ended with SIGTERM
            os._exit(128 + signal.SIGTERM)
        raise KeyboardInterrupt

    with contextlib.ExitStack() as undoing:
        if is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            signal.signal(signal.SIGTERM, interrupt)
            undoing.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        yield


def _wait_for(outcome: Future[None]) -> None:
    """In short waits, since Python can miss a Ctrl-C that comes just as one begins."""
    while not outcome.done():
        with contextlib.suppress(TimeoutError):
            outcome.exception(0.1)
    outcome.result()
