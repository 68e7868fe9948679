"""`run --batch`: one run for each row of a file, several at a time."""

from __future__ import annotations

import functools
import queue
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from railgraph.cli.attempts import Attempt, attempt_at, name_for, require_same_form
from railgraph.cli.outcomes import Outcome
from railgraph.cli.progress import BatchProgress, live_bars
from railgraph.cli.requests import Request
from railgraph.cli.status import Status
from railgraph.cli.storage import Storage
from railgraph.cli.terminal import Terminal, counted, one_line
from railgraph.core.drivers import in_thread
from railgraph.core.errors import InputError, RailgraphError, StorageError, TemporalError
from railgraph.core.usage import Usage, spent
from railgraph.engine.durable.inputs import has_input
from railgraph.engine.graph import Graph
from railgraph.engine.running import resume, run
from railgraph.rows.reading import read_text
from railgraph.rows.splitting import Row, rows_of
from railgraph.runs.records import OVER

if TYPE_CHECKING:
    from railgraph.workers import Client

T = TypeVar("T")
Done = tuple[Row, Outcome]

JOBS = 8


@dataclass(frozen=True, slots=True)
class Batch:
    """The options that only a batch has."""

    file: str
    run_id: str | None
    jobs: int | None
    is_fresh: bool


def run_batch(terminal: Terminal, request: Request, batch: Batch) -> Status:
    text = read_text(batch.file)
    graph, storage, origin = request.open(terminal)
    client = request.client(terminal, graph)
    name = name_for(origin, batch.file)
    rows = functools.partial(rows_of, text, batch.file, graph.plan.program)
    attempt = attempt_at(storage, rows(terminal.note), batch.run_id, name, is_fresh=batch.is_fresh)
    if not attempt.ids:
        raise InputError(f"{batch.file} has no rows")
    require_same_form(storage, attempt, graph.plan)
    storage.prepare()
    try:
        return _Work(terminal, request, batch, graph, storage, attempt, client).do(rows())
    except (KeyboardInterrupt, BrokenPipeError) as stop:
        storage.let_go()
        if storage.is_lasting:
            lead = "The rows that were queued go on in the workers. " * (client is not None)
            stop.add_note(request.advice(f"{lead}To carry the batch on", _command(request, batch)))
        raise


@dataclass(frozen=True, slots=True)
class _Work:
    terminal: Terminal
    request: Request
    batch: Batch
    graph: Graph
    storage: Storage
    attempt: Attempt
    client: Client | None

    def do(self, rows: Iterable[Row]) -> Status:
        terminal, known, total = self.terminal, self.attempt.known, len(self.attempt.ids)
        if known:
            where = f"{self.storage.name} has {len(known):,} of its {counted(total, 'row')}"
            terminal.note(f"carrying on the batch {self.attempt.name}: {where}")
        # The limit is the whole batch's, so the rows under way divide it between them.
        limit = self.request.max_concurrency or self.graph.plan.settings.max_concurrency
        left = total - sum(record.status in OVER for record in known.values())
        width = min(self.batch.jobs or JOBS, limit, left or total)
        began, usage, endings, reused = time.perf_counter(), Usage(), Counter[str](), 0
        hints: dict[str, None] = {}
        with live_bars() as bars:
            progress = BatchProgress(terminal, bars, total)
            one = functools.partial(self._one, limit // width)
            client = self.client
            ends = self._spread(client, rows) if client else _as_they_end(one, rows, width)
            for row, outcome in ends:
                progress.write({"row": row.number, **outcome.record()})
                self._tell(row, outcome)
                before = known.get(row.number)
                usage += _since(before.usage, outcome.usage) if before else outcome.usage
                reused += bool(before and before.status in OVER and outcome.status in OVER)
                hints |= {outcome.hint: None} if outcome.hint else {}
                endings[outcome.status] += 1
                progress.show(endings.total(), endings["failed"])
        tally = ", ".join(f"{count:,} {status}" for status, count in sorted(endings.items()))
        seconds = time.perf_counter() - began
        cost = spent(usage, is_cached=self.request.is_cached(self.graph))
        terminal.note(f"{counted(total, 'row')} in {seconds:.1f} s: {tally}; {cost}")
        if reused:
            terminal.note(
                f"{counted(reused, 'row')} came from {self.storage.name} and did not run again. "
                "Add --again to run every row afresh, under a new name."
            )
        for hint in hints:
            terminal.note(f"hint: {hint}")
        if self.storage.is_lasting and endings.keys() - {*OVER}:
            lead = "To carry on the rows that have not ended"
            terminal.note(self.request.advice(lead, _command(self.request, self.batch)))
        return Status.of(*endings)

    def _one(self, limit: int, row: Row) -> Done:
        run_id = self.attempt.ids[row.number]
        limits = self.request.options
        limits["max_concurrency"] = limit
        try:
            given = row.read()
            if row.number not in self.attempt.known:
                return row, Outcome.of_result(run(self.graph, given, run_id=run_id, **limits))
            if self.batch.run_id is not None:  # any other id comes from the input
                self._require_input(run_id, given)
            return row, Outcome.of_result(resume(self.graph, run_id, **limits))
        except BaseException as error:  # a `sys.exit` too ends only its own row
            return self._failed(row, error)

    def _spread(self, client: Client, rows: Iterable[Row]) -> Iterator[Done]:
        """All the rows are queued first, so the batch needs this process no longer."""
        queued = {}
        for row, error in _as_they_end(functools.partial(self._queue, client), rows, JOBS):
            if isinstance(error, TemporalError | StorageError):  # it is no fault of the row's
                raise error
            if error is None:
                queued[self.attempt.ids[row.number]] = row
            else:
                yield self._failed(row, error)
        self.terminal.note(f"{counted(len(queued), 'row')} with the workers")
        for run_id in client.as_ended(queued):
            try:
                outcome = queued[run_id], Outcome.of_result(client.result(run_id))
            except RailgraphError as failure:
                outcome = self._failed(queued[run_id], failure)
            yield outcome

    def _queue(self, client: Client, row: Row) -> tuple[Row, Exception | None]:
        run_id, known = self.attempt.ids[row.number], self.attempt.known.get(row.number)
        try:
            given = row.read()
            if known is None:
                client.start(given, run_id=run_id, **self.request.options)
                return row, None
            if self.batch.run_id is not None:
                self._require_input(run_id, given)
            if known.status not in (*OVER, "running"):
                client.resume(run_id, **self.request.options)
        except Exception as error:
            return row, error
        return row, None

    def _failed(self, row: Row, error: BaseException) -> Done:
        failed = Outcome.of_error(self.attempt.ids[row.number], error, self.graph.plan.program)
        return row, replace(failed, error=f"{row.label}: {failed.error}")

    def _require_input(self, run_id: str, given: object) -> None:
        stored = self.storage.read(run_id)
        if stored is None or has_input(stored, self.graph.plan, given):
            return
        text = (
            f"its input differs from that of the stored run `{run_id}`, so it was not run. "
            "Add --again to run every row afresh"
        )
        if self.storage.db is not None:
            deleting = self.request.deleting(run_id, self.storage)
            text = self.request.advice(f"{text}, or delete that run", deleting)
        raise InputError(text)

    def _tell(self, row: Row, outcome: Outcome) -> None:
        if outcome.error is not None:
            self.terminal.note(f"error: {outcome.error}")
        elif outcome.reason:
            self.terminal.note(f"{row.label}: {one_line(outcome.reason)}")
        elif outcome.status == "paused" and self.storage.is_lasting:
            lead = f"{row.label} waits for {counted(len(outcome.pending), 'answer')}"
            self.terminal.note(self.request.advice(lead, self.request.resuming(outcome.run_id)))


def _command(request: Request, batch: Batch) -> str:
    """Without `--again`, which would begin yet another attempt."""
    given = {"--run-id": batch.run_id, "--jobs": batch.jobs, "--token-budget": request.token_budget}
    options = (word for name, value in given.items() if value for word in (name, str(value)))
    return request.command("run", [request.target.text], "--batch", batch.file, *options)


def _since(before: Usage, now: Usage) -> Usage:
    if now.calls < before.calls or now.cache_hits < before.cache_hits:  # the row was refused
        return Usage()
    cost = before.cost and -before.cost
    saved = Usage(cache_hits=-before.cache_hits, saved_tokens=-before.saved_tokens, cost=cost)
    return now + Usage(-before.input_tokens, -before.output_tokens, -before.calls) + saved


def _as_they_end(attempt: Callable[[Row], T], rows: Iterable[Row], width: int) -> Iterator[T]:
    """A row starts only when an earlier result has been taken, so a closed pipe stops the work."""
    ended: queue.SimpleQueue[Future[T]] = queue.SimpleQueue()
    under_way = 0
    for row in rows:
        in_thread(functools.partial(attempt, row)).add_done_callback(ended.put)
        under_way += 1
        if under_way == width:
            yield ended.get().result()
            under_way -= 1
    for _ in range(under_way):
        yield ended.get().result()
