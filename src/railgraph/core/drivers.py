"""Runs one piece of logic either on threads or on an event loop.

The engine and the model call are written once, as coroutines that wait only through a `Driver`.
`TaskDriver` really awaits. `ThreadDriver` blocks instead, so its coroutines never suspend, and
`finish` runs one to its end with no event loop.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
import inspect
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from concurrent import futures
from typing import Any, Generic, TypeVar

from railgraph.core.limit import Limit

T = TypeVar("T")
Job = Callable[[int], Coroutine[Any, Any, T]]


class DeadlineError(TimeoutError):
    """The work did not end in the time that it was given."""


def finish(work: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that waits only through a `ThreadDriver`."""
    try:
        work.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    work.close()
    raise RuntimeError("a coroutine was suspended outside an event loop")


def in_thread(work: Callable[[], T]) -> futures.Future[T]:
    """Start `work` on a thread of its own, which does not keep the process alive."""
    outcome: futures.Future[T] = futures.Future()
    outcome.set_running_or_notify_cancel()

    def main() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(main,), name="railgraph", daemon=True).start()
    return outcome


class Driver(ABC):
    """The ways in which one run waits. `width` is its limit on work at a time."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._is_stopped = False
        self._stopped: futures.Future[None] | None = None
        """Made for the first sleeper, since most runs have none."""
        self._lock = threading.Lock()

    @abstractmethod
    async def call(self, function: Callable[[], Any], *, is_async: bool = False) -> Any:
        """Call a user's function, plain or `async`."""

    @abstractmethod
    async def block(self, work: Callable[[], T]) -> T:
        """Do blocking work of the engine's own, which must not queue behind the user's."""

    @abstractmethod
    async def within(
        self, seconds: float, work: Callable[[], T], awork: Callable[[], Awaitable[T]] | None
    ) -> T:
        """The result of `work`, or of its async form, or `DeadlineError`."""

    @abstractmethod
    async def wait(self, future: futures.Future[None], seconds: float | None = None) -> None: ...

    @abstractmethod
    async def _work_through(self, jobs: _Jobs[T]) -> None: ...

    async def sleep(self, seconds: float) -> None:
        """Wait, but no longer than until the run is stopped."""
        with self._lock:
            stopped = self._stopped = self._stopped or futures.Future()
        if self._is_stopped:
            self.stop()
        await self.wait(stopped, seconds)

    async def acquire(self, limit: Limit) -> None:
        if limit.try_acquire():
            return
        ticket = limit.request()
        try:
            await self.wait(ticket)
        except BaseException:
            limit.withdraw(ticket)
            raise

    async def gather(self, count: int, job: Job[T]) -> list[T]:
        """Run `job` for each index, in parallel, and give the results in order.

        After a failure no further job starts. Those under way are waited for, and the error of
        the lowest index is raised.
        """
        jobs = _Jobs(count, job)
        await self._work_through(jobs)
        if jobs.errors:
            raise jobs.errors[min(jobs.errors)]
        return jobs.results

    def stop(self) -> None:
        """Wake whatever sleeps."""
        self._is_stopped = True
        if self._stopped is not None:
            with contextlib.suppress(futures.InvalidStateError):
                self._stopped.set_result(None)

    def close(self) -> None:
        self.stop()


class _Jobs(Generic[T]):
    """The jobs of one `gather`, handed out to any number of workers."""

    def __init__(self, count: int, job: Job[T]) -> None:
        self.results: list[Any] = [None] * count
        self.errors: dict[int, BaseException] = {}
        self._job = job
        self._indices = iter(range(count))

    async def work(self, before_each: Callable[[], None] | None = None) -> None:
        while not self.errors and (index := next(self._indices, None)) is not None:
            try:
                if before_each is not None and index + 1 < len(self.results):
                    before_each()
                self.results[index] = await self._job(index)
            except BaseException as error:
                self.errors[index] = error
                if not isinstance(error, Exception):
                    raise


class ThreadDriver(Driver):
    """Blocks the calling thread, and spreads a `gather` over more of them."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        # Nested fan-outs share this allowance, so their thread counts do not multiply. Whoever
        # gathers also works, so there is progress even when it is used up.
        self._helpers = Limit(4 * width)

    async def call(self, function: Callable[[], Any], *, is_async: bool = False) -> Any:
        return awaited(function())

    async def block(self, work: Callable[[], T]) -> T:
        return work()

    async def within(
        self, seconds: float, work: Callable[[], T], awork: Callable[[], Awaitable[T]] | None
    ) -> T:
        outcome = in_thread(work)
        if not futures.wait([outcome], seconds).done:
            raise DeadlineError
        return outcome.result()

    async def wait(self, future: futures.Future[None], seconds: float | None = None) -> None:
        futures.wait([future], seconds)

    async def _work_through(self, jobs: _Jobs[T]) -> None:
        helpers: list[futures.Future[None]] = []
        places = Limit(self.width - 1)
        context = contextvars.copy_context()

        def help_out() -> None:
            try:
                finish(jobs.work(recruit))
            finally:
                self._helpers.release()

        def recruit() -> None:
            if places.try_acquire():
                if self._helpers.try_acquire():
                    helpers.append(context.copy().run(in_thread, help_out))
                else:
                    places.release()

        try:
            await jobs.work(recruit)
            for helper in helpers:  # grows while it is read: helpers recruit too
                helper.result()
        except BaseException as interruption:
            jobs.errors[-1] = interruption
            raise


class TaskDriver(Driver):
    """Awaits on the running loop, and gives blocking functions the run's own threads."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self._pool: futures.ThreadPoolExecutor | None = None
        self._is_closed = False

    async def call(self, function: Callable[[], Any], *, is_async: bool = False) -> Any:
        if is_async:
            return await function()
        started = self._threads().submit(contextvars.copy_context().run, _guarded, function)
        result = await asyncio.wrap_future(started)
        return await result if inspect.isawaitable(result) else result

    async def block(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(in_thread(work))

    async def within(
        self, seconds: float, work: Callable[[], T], awork: Callable[[], Awaitable[T]] | None
    ) -> T:
        try:
            async with asyncio.timeout(seconds) as deadline:
                if awork is not None:
                    return await awork()
                return await asyncio.wrap_future(in_thread(functools.partial(_guarded, work)))
        except TimeoutError:
            if deadline.expired():
                raise DeadlineError from None
            raise

    async def wait(self, future: futures.Future[None], seconds: float | None = None) -> None:
        await asyncio.wait([asyncio.wrap_future(future)], timeout=seconds)

    async def _work_through(self, jobs: _Jobs[T]) -> None:
        async with asyncio.TaskGroup() as group:
            for _ in range(min(self.width, len(jobs.results))):
                group.create_task(jobs.work())

    def close(self) -> None:
        super().close()
        with self._lock:
            self._is_closed = True
        if self._pool is not None:
            self._pool.shutdown(wait=False, cancel_futures=True)

    def _threads(self) -> futures.ThreadPoolExecutor:
        """The loop's default pool has six threads on two cores, whatever the run's limit."""
        with self._lock:
            if self._is_closed:
                raise RuntimeError("the run has ended")
            if self._pool is None:
                self._pool = futures.ThreadPoolExecutor(self.width, thread_name_prefix="railgraph")
            return self._pool


def _guarded(function: Callable[[], T]) -> T:
    try:
        return function()
    except StopIteration as error:  # an asyncio future cannot hold it, and would never complete
        raise RuntimeError("the function raised StopIteration") from error


_loops: dict[int, asyncio.AbstractEventLoop] = {}
_loops_lock = threading.Lock()
_on_shared_loop = contextvars.ContextVar("railgraph_on_shared_loop", default=False)


def awaited(result: Any) -> Any:
    """What a function gave, or for an `async` one, what it will give. This blocks."""
    return _await_elsewhere(result) if inspect.isawaitable(result) else result


def _turn(loop: asyncio.AbstractEventLoop) -> None:
    """A task's `sys.exit` also stops its loop, on which all other runs would then wait for ever."""
    while True:
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def _await_elsewhere(awaitable: Awaitable[T]) -> T:
    """Wait for an `async def` node from a synchronous run.

    All such nodes share one loop for the life of the process, because async clients stay bound to
    the loop on which they were first used.
    """

    async def main() -> T:
        _on_shared_loop.set(True)
        return await awaitable

    if _on_shared_loop.get():  # that loop is blocked, waiting for this very run
        return in_thread(lambda: asyncio.run(main())).result()
    with _loops_lock:
        if os.getpid() not in _loops:  # a forked child has the loop but not its thread
            _loops[os.getpid()] = loop = asyncio.new_event_loop()
            threading.Thread(target=_turn, args=(loop,), name="railgraph-loop", daemon=True).start()
    outcome = asyncio.run_coroutine_threadsafe(main(), _loops[os.getpid()])
    try:
        return outcome.result()
    finally:
        outcome.cancel()
