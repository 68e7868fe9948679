"""What a client learns of a run from the database: its nodes' events, and how it ended."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace

from railgraph.core.drivers import ThreadDriver, finish
from railgraph.core.errors import AuditError, BudgetError, NodeError, RailgraphError
from railgraph.core.events import Event, EventKind
from railgraph.engine.results import Result
from railgraph.engine.running import Begun
from railgraph.runs import catalog
from railgraph.runs.history import Step, StepStatus, read_history
from railgraph.runs.records import FAILURE, Record
from railgraph.workers.queues import Queue

_ENDINGS: dict[StepStatus, EventKind] = {
    "ok": "node_finished",
    "skipped": "node_skipped",
    "paused": "node_paused",
    "failed": "node_failed",
    "stopped": "node_failed",
}


def result_of(queue: Queue, record: Record) -> Result | None:
    """As `run` would give or raise it, or `None` if the run has changed since `record` was read."""
    begun = Begun(queue.graph, ThreadDriver, None, {"run_id": record.id}, None, role="reader")
    mismatch = None
    try:
        result = finish(begun.complete())
    except AuditError as error:  # which an audit that grew while it was read would seem to be
        mismatch = error
    now = catalog.record_of(queue.db, record.id)
    if now is None or now.revision != record.revision:
        return None
    if mismatch is not None:
        raise mismatch
    result = replace(result, seconds=record.updated - record.created)
    if record.status in ("completed", "paused"):
        return replace(result, status=record.status)
    if record.status == "rejected":
        return result
    if record.status != "failed":
        assert record.status not in ("queued", "running")
        reason = record.reason if record.status == "stopped" else f"it was {record.status}"
        return replace(result, status=record.status, reason=reason)
    journal = begun.start.frame.site.run.journal
    said = journal.entries.get(FAILURE) if journal else None
    failure = json.loads(said.data) if said else {}
    if "path" not in failure:
        raise RailgraphError(f"run `{record.id}` failed: {record.reason}")
    failed = NodeError(tuple(failure["path"]), record.id, failure["reason"])
    failed.outputs, failed.usage, failed.tool_calls = (
        result.outputs,
        result.usage,
        result.tool_calls,
    )
    if "limit" in failure:
        failed.__cause__ = BudgetError(failure["reason"], failure["limit"])
    raise failed


class Trail:
    """Gives each start and end of a node once, as far as they are stored."""

    def __init__(self, queue: Queue, run_id: str) -> None:
        self._queue, self._run_id = queue, run_id
        self._told: set[tuple[str, float, bool]] = set()
        self._is_first = True

    def news(self) -> list[Event]:
        history = read_history(self._queue.db, self._run_id)
        if history is None or history.root is None:
            self._is_first = False
            return []
        # A pause or a failure that the run has since been taken past is no news.
        since = history.root.spells[-1].start if self._is_first else 0.0
        if self._is_first and history.record.status == "queued":
            since = float("inf")
        self._is_first = False
        nodes = (step for step in history.root.walk() if step.kind == "node")
        found = sorted(
            (pair for step in nodes for pair in self._events(step, since)), key=lambda p: p[1].time
        )
        ended = [step.id for step, event in found if event.kind == "node_finished"]
        outputs = catalog.entries_of(self._queue.db, self._run_id, ended) if ended else {}
        loads = self._queue.plan.codec.loads
        return [
            replace(event, value=loads(outputs[step.id].data))
            if event.kind == "node_finished" and step.id in outputs
            else event
            for step, event in found
        ]

    def _events(self, step: Step, since: float) -> Iterator[tuple[Step, Event]]:
        for spell in step.spells:
            kind = _ENDINGS.get(spell.status)
            is_news = spell.start >= since or spell.status in ("ok", "skipped")
            if self._is_new(step, spell.start, is_end=False) and is_news and kind != "node_skipped":
                yield step, Event("node_started", self._run_id, step.path, time=spell.start)
            if kind and spell.end and self._is_new(step, spell.start, is_end=True) and is_news:
                text = "stopped" if spell.status == "stopped" else spell.error
                facts = text, step.usage, spell.end - spell.start, spell.end
                yield step, Event(kind, self._run_id, step.path, None, *facts)

    def _is_new(self, step: Step, start: float, *, is_end: bool) -> bool:
        is_new = (key := (step.id, start, is_end)) not in self._told
        self._told.add(key)
        return is_new
