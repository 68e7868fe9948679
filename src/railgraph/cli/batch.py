"""`run --batch`: one run for each row of a file, several at a time."""

from __future__ import annotations

import functools
import queue
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace

from railgraph.cli.outcomes import Outcome, spent
from railgraph.cli.progress import BatchProgress, live_bars
from railgraph.cli.reading import read_text
from railgraph.cli.rows import Row, rows_of
from railgraph.cli.single import Request
from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal, counted
from railgraph.core.drivers import in_thread
from railgraph.core.errors import InputError
from railgraph.core.usage import Usage
from railgraph.engine.running import run

Done = tuple[Row, Outcome]


def run_batch(terminal: Terminal, request: Request, file: str, jobs: int) -> Status:
    text = read_text(file)
    graph = request.graph(terminal)
    program, name = graph.plan.program, request.name()
    total = sum(1 for _ in rows_of(text, file, program, terminal.note))
    if not total:
        raise InputError(f"{file} has no rows")
    # The limit is the whole batch's, so the rows under way divide it between them.
    limit = request.max_concurrency or graph.plan.settings.max_concurrency
    width = min(jobs, limit, total)

    def attempt(row: Row) -> Done:
        run_id = f"{name}-{row.number}"
        try:
            result = run(
                graph,
                row.read(),
                run_id=run_id,
                max_concurrency=limit // width,
                token_budget=request.token_budget,
            )
        except BaseException as error:  # a `sys.exit` too ends only its own row
            failed = Outcome.of_error(run_id, error, program)
            return row, replace(failed, error=f"{row.label}: {failed.error}")
        return row, Outcome.of_result(result)

    began, usage, endings = time.perf_counter(), Usage(), Counter[str]()
    with live_bars() as bars:
        progress = BatchProgress(terminal, bars, total)
        for row, outcome in _as_they_end(attempt, rows_of(text, file, program), width):
            progress.write({"row": row.number, **outcome.record()})
            if outcome.error is not None:
                terminal.note(f"error: {outcome.error}")
            usage += outcome.usage
            endings[outcome.status] += 1
            progress.show(endings.total(), endings["failed"])
    tally = ", ".join(f"{count:,} {status}" for status, count in sorted(endings.items()))
    seconds = time.perf_counter() - began
    terminal.note(f"{counted(total, 'row')} in {seconds:.1f} s: {tally}; {spent(usage)}")
    if endings["failed"]:
        return Status.FAILED
    return Status.PAUSED if endings["paused"] else Status.COMPLETED


def _as_they_end(attempt: Callable[[Row], Done], rows: Iterable[Row], width: int) -> Iterator[Done]:
    """A row starts only when an earlier result has been taken, so a closed pipe stops the work."""
    ended: queue.SimpleQueue[Future[Done]] = queue.SimpleQueue()
    under_way = 0
    for row in rows:
        in_thread(functools.partial(attempt, row)).add_done_callback(ended.put)
        under_way += 1
        if under_way == width:
            yield ended.get().result()
            under_way -= 1
    for _ in range(under_way):
        yield ended.get().result()
