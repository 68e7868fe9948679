"""Answers, resumes and forks runs. Each is refused at once, or goes on in the background."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from dataclasses import dataclass
from typing import TYPE_CHECKING

from railgraph.core.answers import Answer
from railgraph.core.drivers import in_thread
from railgraph.core.errors import ConflictError, EffectError, InputError, StorageError
from railgraph.core.names import listed
from railgraph.core.spans import Span
from railgraph.engine.forks.bodies import is_built_in
from railgraph.engine.forks.editing import editable
from railgraph.engine.forks.plans import plan_fork
from railgraph.engine.graph import Graph
from railgraph.engine.running import resume_watched
from railgraph.ir import fingerprint
from railgraph.runs import catalog
from railgraph.runs.database import Database
from railgraph.runs.history import Step
from railgraph.runs.records import OUTLINE, OVER, PARENT, Record

if TYPE_CHECKING:
    from railgraph.workers import Client

_MOST_EFFECTS = 50


class MissingError(InputError):
    """There is no such run or step."""


@dataclass(frozen=True, slots=True)
class Hindrance:
    """Why a run can only be read."""

    reason: str
    changes: Sequence[str] = ()


class Desk:
    """`report` is told of the error with which a run in the background has ended.

    With `clients`, one for each graph, runs go on in the workers and not here.
    """

    def __init__(
        self,
        db: Database,
        graphs: Sequence[Graph],
        report: Callable[[str, BaseException], None],
        clients: Sequence[Client] = (),
    ) -> None:
        self._clients = dict(zip(map(id, graphs), clients, strict=False))
        self.db, self.graphs, self._report = db, graphs, report
        self._is_set_up = False
        self._inode: int | None = None
        self._turn = threading.Lock()
        self._running: dict[futures.Future[object], str] = {}

    def is_set_up(self) -> bool:
        """Nothing is read before this holds, since reading would make the database."""
        if not self._is_set_up and self.db.is_set_up():
            self._inode, self._is_set_up = _inode_of(self.db), True
        # SQLite would go on reading the removed file, and take answers that nobody will find.
        if self._is_set_up and _inode_of(self.db) != self._inode:
            raise StorageError(
                f"{self.db.name} has been removed or replaced; start the inspector again"
            )
        return self._is_set_up

    def record(self, run_id: str) -> Record:
        if (found := catalog.record_of(self.db, run_id) if self.is_set_up() else None) is None:
            raise MissingError(f"there is no run `{run_id}` in this database")
        return found

    def under_way(self) -> list[str]:
        return [*self._running.values()]

    def graph_for(self, record: Record) -> Graph | Hindrance:
        entries = catalog.entries_of(self.db, record.id, [OUTLINE, PARENT])
        outline = json.loads(entries[OUTLINE].data) if OUTLINE in entries else {}
        name = record.pipeline
        if fingerprint.SERVED in outline.items():
            return Hindrance("This run belongs to a control server, and its client carries it on.")
        if PARENT in entries:
            thread = json.loads(entries[PARENT].data)
            return Hindrance(f"This run is a subgraph in the thread `{thread}` of another graph.")
        if not (named := [one for one in self.graphs if one.plan.program.name == name]):
            return Hindrance(
                f"The inspector was not given `{name}`. To answer, resume or fork its runs, name "
                "its file: `railgraph ui FILE`."
            )
        graph = next((one for one in named if one.plan.fingerprint == record.fingerprint), None)
        if graph is None:
            changes = fingerprint.changes(outline, json.loads(named[0].plan.outline_text))
            return Hindrance(f"`{name}` has changed since this run began.", changes)
        needed = [one.name for one in graph.plan.program.context if one.required]
        if needed and not self._clients:
            return Hindrance(
                f"`{name}` takes {listed(needed)} from its context, which a command line cannot "
                "give. Call `resume(graph, ..., context=...)` from Python."
            )
        return graph

    def taker_for(self, record: Record, step: Step) -> Step | None:
        """The step that takes the value of a fork at this one, if the run can have such a fork."""
        if (taker := editable(step)) is None or isinstance(
            graph := self.graph_for(record), Hindrance
        ):
            return None
        return None if is_built_in(graph.plan.program, taker) else taker

    def answer(self, run_id: str, answers: Mapping[str, Answer]) -> None:
        self._start(self._graph(self.record(run_id)), run_id, answers)

    def resume(self, run_id: str, revision: int) -> None:
        """`revision` is the one that the person saw, so that a second click does nothing."""
        with self._turn:
            if (record := self.record(run_id)).status in OVER:
                raise ConflictError(f"run `{run_id}` has ended already")
            if record.revision != revision:
                raise ConflictError(f"run `{run_id}` has changed meanwhile, so nothing was done")
            self._start(self._graph(record), run_id, {})

    def fork(
        self, run_id: str, step: str, value: object, fork_id: str, accepted: Sequence[str]
    ) -> None:
        """`accepted` are the effects that the person has agreed to repeat."""
        graph = self._graph(self.record(run_id))
        planned = plan_fork(graph, run_id, step, value)
        effects, rest = planned.effects[:_MOST_EFFECTS], len(planned.effects) - _MOST_EFFECTS
        effects += [f"and {rest:,} more"] * (rest > 0)
        if not set(effects) <= set(accepted):
            raise EffectError(f"the fork may repeat what run `{run_id}` has done", effects)
        self._start(graph, planned.store(fork_id), {})

    def _graph(self, record: Record) -> Graph:
        if isinstance(found := self.graph_for(record), Hindrance):
            raise ConflictError(found.reason)
        return found

    def _start(self, graph: Graph, run_id: str, answers: Mapping[str, Answer]) -> None:
        """Returns once the run is claimed, and raises whatever kept it from that."""
        if self._clients:
            self._clients[id(graph)].resume(run_id, answers)
            return
        claim = _Claim()
        outcome: futures.Future[object]
        outcome = in_thread(lambda: resume_watched(graph, run_id, answers, claim))
        self._running[outcome] = run_id

        def ended(_: object) -> None:
            del self._running[outcome]
            claim.is_decided.set()
            if claim.is_made and (error := outcome.exception()) is not None:
                self._report(run_id, error)

        outcome.add_done_callback(ended)
        claim.is_decided.wait()
        if not claim.is_made:
            outcome.result()


def _inode_of(db: Database) -> int | None:
    try:
        return None if db.file is None else db.file.stat().st_ino
    except OSError:
        return None


class _Claim:
    """A watcher. A run's first span begins once its answers are checked and stored."""

    def __init__(self) -> None:
        self.is_made, self.is_decided = False, threading.Event()

    def changed(self, span: Span) -> None:
        if not self.is_made:
            self.is_made = True
            self.is_decided.set()
