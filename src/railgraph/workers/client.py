"""Starts, follows, answers and cancels runs on the workers."""

from __future__ import annotations

import asyncio
import contextlib
import json
import time
import uuid
import warnings
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from concurrent.futures import Future, as_completed
from typing import Unpack, cast

from railgraph.core.contracts import brief
from railgraph.core.drivers import ThreadDriver, awaited, finish
from railgraph.core.errors import ConfigError, ConflictError, InputError, TakenError, TemporalError
from railgraph.core.events import Event
from railgraph.engine.durable.inputs import has_input
from railgraph.engine.durable.stint import require_same_form
from railgraph.engine.graph import Compiled
from railgraph.engine.results import Result
from railgraph.engine.running import (
    Answers,
    Begun,
    Limits,
    Options,
    checked_graph,
    first_input,
    going_on,
)
from railgraph.engine.starting import require_storable
from railgraph.runs import catalog, dispatching
from railgraph.runs.records import CONCURRENCY, TRIES, Entry, Record
from railgraph.workers.queues import Queue, blocking
from railgraph.workers.reading import Trail, result_of
from railgraph.workers.watching import Watch, is_settled

_ASK_EVERY = 10.0


class StartOptions(Limits, total=False):
    run_id: str | None


class Client:
    """Hands runs to the workers, and follows them.

    `graph` is compiled with the workers' database, and `temporal` is `"host:port"`.
    It runs no node and calls no model. `log` is told why a run waits, in place of a warning.
    """

    def __init__(
        self, graph: Compiled, temporal: str, *, log: Callable[[str], None] | None = None
    ) -> None:
        self._queue = Queue(graph, temporal)
        self._log = log or (lambda text: warnings.warn(text, stacklevel=1))
        self._watch = Watch(self._queue.db, lambda: awaited(self._look_for_workers()))
        self._asked = -_ASK_EVERY
        self._is_served = True

    def start(self, input: object = None, **options: Unpack[StartOptions]) -> str:
        """Check the input, queue the run, and give its id. The same id and input give one run."""
        return str(awaited(self.astart(input, **options)))

    async def astart(self, input: object = None, **options: Unpack[StartOptions]) -> str:
        checked_graph(self._queue.graph, options, [*StartOptions.__annotations__])
        given, run_id = first_input(input), options.get("run_id")
        run_id = uuid.uuid4().hex[:12] if run_id is None else run_id
        try:
            await self._hand_over(given, cast(Options, {**options, "run_id": run_id}))
        except TakenError:
            if not await blocking(lambda: self._began_with(run_id, given)):
                raise TakenError(
                    f"{self._queue.db.name} already has a run `{run_id}`, with another input. "
                    "Give another id."
                ) from None
        await self._send(run_id)
        return run_id

    def resume(
        self, run_id: str, answers: Answers | None = None, **options: Unpack[Limits]
    ) -> None:
        """Check and store the answers, and queue the run again. It does not wait for a worker."""
        awaited(self.aresume(run_id, answers, **options))

    async def aresume(
        self, run_id: str, answers: Answers | None = None, **options: Unpack[Limits]
    ) -> None:
        checked_graph(self._queue.graph, options, [*Limits.__annotations__])
        state, whole = going_on(run_id, answers, cast(Options, options))
        try:
            await self._hand_over(state, whole)
        except ConflictError:
            record = await blocking(lambda: catalog.record_of(self._queue.db, run_id))
            asks_more = state is not None or options.get("token_budget") is not None
            if asks_more or record is None or record.dispatch != "queued":
                raise  # otherwise a worker is carrying it on already
        await self._send(run_id)

    def result(self, run_id: str, *, timeout: float | None = None) -> Result:
        """Wait until the run ends or pauses, and give or raise what `run` would have."""
        return awaited(self.aresult(run_id, timeout=timeout))  # type: ignore[no-any-return]

    async def aresult(self, run_id: str, *, timeout: float | None = None) -> Result:
        require_storable(run_id)
        if timeout is not None and not (isinstance(timeout, int | float) and timeout >= 0):
            raise ConfigError(f"timeout= takes seconds, from 0, not {brief(timeout)}")
        deadline = None if timeout is None else asyncio.get_running_loop().time() + timeout
        while True:
            record = await blocking(lambda: catalog.record_of(self._queue.db, run_id))
            if record is None:
                raise InputError(f"{self._queue.db.name} has no run `{run_id}`")
            if not is_settled(record):
                try:
                    async with asyncio.timeout_at(deadline):
                        record = await asyncio.wrap_future(self._settled(run_id))
                except TimeoutError:
                    raise TimeoutError(f"run `{run_id}` goes on after {timeout:g} s") from None
            if (result := await self._result(record)) is not None:
                return result

    def follow(self, run_id: str) -> Generator[Event, None, None]:
        """The starts and ends of its nodes, as they are stored. The last `value` is the `Result`.

        Closing the generator leaves the run going.
        """
        events = self.afollow(run_id)
        try:
            while (event := awaited(anext(events, None))) is not None:
                yield event
        finally:
            with contextlib.suppress(RuntimeError):  # Ctrl-C is cancelling it already
                awaited(events.aclose())

    async def afollow(self, run_id: str) -> AsyncGenerator[Event, None]:
        require_storable(run_id)
        trail, seen = Trail(self._queue, run_id), None

        def has_changed(record: Record) -> bool:
            return seen != (record.revision, record.status)

        while True:
            record = await asyncio.wrap_future(self._watch.until(run_id, has_changed))
            if seen is None:
                yield Event("run_started", run_id, time=record.created)
            seen = record.revision, record.status
            for event in await blocking(trail.news):
                yield event
            if is_settled(record) and (result := await self._result(record)) is not None:
                yield Event("run_finished", run_id, (), result, "", result.usage, result.seconds)
                return

    def as_ended(self, run_ids: Iterable[str]) -> Generator[str, None, None]:
        """Each id as its run ends or pauses, when `result` no longer waits for it."""
        if isinstance(run_ids, str):
            raise ConfigError(f"as_ended takes several ids, such as [{brief(run_ids)}]")
        run_ids = [*run_ids]
        for run_id in run_ids:  # a bad one would spoil the query that serves all who wait
            require_storable(run_id)
        waits = {self._settled(run_id): run_id for run_id in run_ids}
        try:
            for ended in as_completed(waits):
                if not isinstance(ended.exception(), InputError):  # which `result` will raise
                    ended.result()
                yield waits[ended]
        finally:
            for wait in waits:
                wait.cancel()

    def cancel(self, run_id: str) -> None:
        """Take the run from the queue, or stop it after the calls under way. It can be resumed."""
        require_storable(run_id)
        dispatching.cancel(self._queue.db, run_id)

    async def acancel(self, run_id: str) -> None:
        await blocking(lambda: self.cancel(run_id))

    def _settled(self, run_id: str) -> Future[Record]:
        return self._watch.until(run_id, is_settled)

    async def _result(self, record: Record) -> Result | None:
        return await blocking(lambda: result_of(self._queue, record))

    async def _hand_over(self, state: object, options: Options) -> None:
        """One transaction stores all that a worker needs, or an error leaves the run as it was."""
        notes = Entry(TRIES, "null"), Entry(CONCURRENCY, json.dumps(options.get("max_concurrency")))
        graph = self._queue.graph
        begun = Begun(graph, ThreadDriver, state, options, None, notes, role="client")
        await self._queue.open()
        await blocking(lambda: finish(begun.complete()))

    async def _send(self, run_id: str) -> None:
        db = self._queue.db
        if (token := await blocking(lambda: dispatching.token_if_wanted(db, run_id))) is None:
            return
        try:
            await self._queue.wake(run_id, token)
        except TemporalError as error:
            self._log(f"{error}. Run `{run_id}` is stored, and a worker will queue it later.")
        else:
            await self._look_for_workers()

    def _began_with(self, run_id: str, given: object) -> bool:
        if (stored := catalog.read_run(self._queue.db, run_id)) is None:
            return False
        require_same_form(stored, self._queue.plan)
        return has_input(stored, self._queue.plan, given)

    async def _look_for_workers(self) -> None:
        if time.monotonic() < self._asked + _ASK_EVERY:
            return
        self._asked, was_served, plan = time.monotonic(), self._is_served, self._queue.plan
        try:
            self._is_served = await self._queue.is_served()
            problem = (
                f"no worker serves this form of `{plan.program.name}` ({plan.fingerprint[:12]}) "
                f"from {self._queue.db.name}; its runs wait until one does"
            )
        except TemporalError as error:
            self._is_served, problem = False, f"{error}. Runs wait until it is back."
        if was_served and not self._is_served:
            self._log(problem)
