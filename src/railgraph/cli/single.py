"""`run`, `resume` and `fork`: one run, with its progress, its questions and its results."""

from __future__ import annotations

import contextlib
import time
import uuid
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from railgraph.agents.schemas import BUILT_IN
from railgraph.cli.answering import Reply, answers_for
from railgraph.cli.failures import UsageError
from railgraph.cli.layout import section
from railgraph.cli.outcomes import Outcome
from railgraph.cli.progress import RunProgress, live_bars
from railgraph.cli.prompting import converse, has_person
from railgraph.cli.questions import SHORT, described
from railgraph.cli.reading import read_input, read_json
from railgraph.cli.requests import Request
from railgraph.cli.status import Status
from railgraph.cli.storage import Storage
from railgraph.cli.terminal import Terminal, one_line
from railgraph.core import hints
from railgraph.core.answers import Answer
from railgraph.core.errors import EffectError, InputError
from railgraph.core.events import Event
from railgraph.core.journaling import ABSENT
from railgraph.core.usage import spent
from railgraph.engine.forks.plans import plan_fork
from railgraph.engine.graph import Graph
from railgraph.engine.running import stream, stream_resumed
from railgraph.ir.steps import Program
from railgraph.runs.records import OVER

if TYPE_CHECKING:
    from railgraph.workers import Client

_GOES_ON = "It goes on in the workers, unless `railgraph runs --cancel` stops it. To follow it"


def run_once(
    terminal: Terminal, request: Request, run_id: str | None, input: str | None, *, as_json: bool
) -> Status:
    sitting = _Sitting(terminal, request, run_id or uuid.uuid4().hex[:12], as_json)

    def begin() -> Outcome:
        given = read_input(input)
        graph, storage = sitting.open()
        client = sitting.client
        if run_id is not None and client is None and (taken := storage.read(run_id)):
            problem = f"{storage.name} already has a run `{run_id}` ({taken.record.status})"
            lead = f"{problem}. Give another --run-id, or go on with that one"
            raise InputError(request.advice(lead, request.resuming(run_id)))
        storage.prepare()
        try:
            if client is None:
                return sitting.follow(
                    stream(graph, given, run_id=sitting.run_id, **request.options)
                )
            client.start(given, run_id=sitting.run_id, **request.options)
            terminal.note(f"run {sitting.run_id} is with the workers")
            return sitting.follow(client.follow(sitting.run_id))
        except InputError:
            needed = [f'"{one.name}": ...' for one in graph.plan.program.inputs if one.required]
            if input is None and needed:
                example = f"'{{{', '.join(needed)}}}'"
                sitting.hint = f"give the inputs with --input {example} or --input @FILE."
            raise

    return sitting.hold(begin)


def resume_run(
    terminal: Terminal, request: Request, run_id: str, reply: Reply, *, as_json: bool
) -> Status:
    sitting = _Sitting(terminal, request, run_id, as_json)

    def begin() -> Outcome:
        given = reply.answer()
        _, storage = sitting.open()
        if not storage.is_lasting:
            raise InputError(
                "the module's checkpointer is in memory, so no run outlives its command. "
                "Give --db FILE to `run` and to `resume`."
            )
        if (stored := storage.read(run_id)) is None:
            hint = " `railgraph runs` lists its runs, and --db names another." if storage.db else ""
            raise InputError(f"there is no run `{run_id}` in {storage.name}.{hint}")
        if given is None and stored.record.status in OVER:
            terminal.note(f"run {run_id} has ended already; this is its stored result")
        elif stored.record.dispatch and stored.record.owner is None and request.temporal is None:
            terminal.note(f"run {run_id} was with the workers; without --temporal it goes on here")
        return sitting.go_on(answers_for(terminal, stored, given, reply.questions) if given else {})

    return sitting.hold(begin)


@dataclass(frozen=True, slots=True)
class Branching:
    """The arguments of `fork`, as they were given."""

    origin: str
    step: str
    edit: str | None
    repeats_effects: bool


def fork_run(
    terminal: Terminal, request: Request, wanted: Branching, run_id: str | None, *, as_json: bool
) -> Status:
    sitting = _Sitting(terminal, request, run_id or uuid.uuid4().hex[:12], as_json)

    def begin() -> Outcome:
        value = ABSENT if wanted.edit is None else read_json(wanted.edit, "--edit")
        graph, storage = sitting.open()
        if storage.db is None:
            raise InputError("a fork needs a run database, not a checkpointer; give --db FILE")
        if storage.read(wanted.origin) is None:
            raise InputError(f"there is no run `{wanted.origin}` in {storage.name}")
        planned = plan_fork(graph, wanted.origin, wanted.step, value)
        if planned.effects and not wanted.repeats_effects:
            raise EffectError(planned.warning("Add --repeat-effects to go on."), planned.effects)
        planned.store(sitting.run_id)
        return sitting.go_on({})

    return sitting.hold(begin)


@dataclass(slots=True)
class _Sitting:
    """One command's work on one run, which may pause and go on several times."""

    terminal: Terminal
    request: Request
    run_id: str
    as_json: bool
    hint: str | None = None
    client: Client | None = None
    _opened: tuple[Graph, Storage] | None = None
    _seconds: float | None = None
    """Spent on the run itself, once it has started, and not on waiting for a person."""

    def open(self) -> tuple[Graph, Storage]:
        if self._opened is None:
            self._opened = self.request.open(self.terminal)[:2]
            self.client = self.request.client(self.terminal, self._opened[0])
        return self._opened

    def hold(self, begin: Callable[[], Outcome]) -> Status:
        is_refused = False
        try:
            outcome = begin()
            if not self.as_json and has_person():
                outcome = converse(self.terminal, outcome, self.go_on)
        except UsageError:
            raise
        except (Exception, SystemExit) as error:
            outcome, is_refused = Outcome.of_error(self.run_id, error), True
        except KeyboardInterrupt as stop:
            if self._opened is not None and (storage := self._opened[1]).is_lasting:
                storage.let_go()
                if self._seconds is not None:
                    lead = "To carry it on" if self.client is None else _GOES_ON
                    stop.add_note(self._advice(lead))
            raise
        if self.as_json:
            self.terminal.record(outcome.record())
        elif not is_refused:
            self._print(outcome)
        if outcome.error is not None:
            self.terminal.note(f"error: {outcome.error}")
        if hint := self.hint or outcome.hint:
            self.terminal.note(f"hint: {hint}")
        if not is_refused:
            self._sum_up(outcome)
        return Status.of(outcome.status)

    def go_on(self, answers: Mapping[str, Answer]) -> Outcome:
        graph, options = self.open()[0], self.request.options
        if self.client is None:
            return self.follow(stream_resumed(graph, self.run_id, answers, **options))
        self.client.resume(self.run_id, answers, **options)
        return self.follow(self.client.follow(self.run_id))

    def follow(self, events: Generator[Event, None, None]) -> Outcome:
        """Raises only what kept the run from starting, and so left it as it was."""
        began = None
        try:
            with live_bars() as bars, contextlib.closing(events):
                progress = RunProgress(self.terminal, bars)
                for event in events:
                    began = began or time.perf_counter()
                    progress.see(event)
            return Outcome.of_result(event.value)
        except (Exception, SystemExit) as error:
            if began is None:
                raise
            return Outcome.of_error(self.run_id, error, self.open()[0].plan.program)
        finally:
            if began is not None:
                self._seconds = (self._seconds or 0) + time.perf_counter() - began

    def _print(self, outcome: Outcome) -> None:
        program = self.open()[0].plan.program
        for name, hint in program.outputs.items():
            if name in outcome.outputs and _is_printed(program, name, outcome):
                title = name if program.state and hint is Any else f"{name}: {hints.show(hint)}"
                self.terminal.say(section(title, outcome.outputs[name]))
        if outcome.audit:
            self.terminal.say(one_line(f"path: {' -> '.join(outcome.audit.path) or 'none'}", 2000))
        for question in outcome.pending:
            self.terminal.say(described(question))

    def _sum_up(self, outcome: Outcome) -> None:
        terminal, storage = self.terminal, self.open()[1]
        tell = terminal.note if self.as_json else terminal.say
        if outcome.reason:
            tell(one_line(outcome.reason, 2000))
        cost = spent(outcome.usage, is_cached=self.request.is_cached(self.open()[0]))
        tell(f"run {self.run_id} {outcome.status} in {self._seconds:.1f} s: {cost}")
        if outcome.status == "paused" and not storage.is_lasting:
            cure = "Give --db FILE" if self.request.is_stored else "Leave out --no-db"
            terminal.note(f"It was not stored, so it cannot be resumed. {cure} to store it.")
        elif outcome.status == "paused":
            pick = ", and --question ID to pick one," if len(outcome.pending) > 1 else ""
            lead = f"To answer, add --approve, --reject REASON or --edit JSON{pick} to"
            # With its id, an answer that is sent twice cannot reach the next question.
            named = (
                ["--question", outcome.pending[0].id[:SHORT]] if len(outcome.pending) == 1 else []
            )
            terminal.note(self._advice(lead, *named))
        elif outcome.status in ("failed", "cancelled", "interrupted") and storage.is_lasting:
            terminal.note(self._advice("To carry it on, with no finished work repeated"))
        elif outcome.status == "stopped" and storage.is_lasting:
            terminal.note(self._advice("To carry it on, raise that limit, and run"))

    def _advice(self, lead: str, *more: str) -> str:
        return self.request.advice(lead, self.request.resuming(self.run_id, *more))


def _is_printed(program: Program, name: str, outcome: Outcome) -> bool:
    """Of an agent, its report and the user's own fields. `--json` has all of its state."""
    if program.state is None:
        return True
    return outcome.status == "completed" if name == "report" else name not in BUILT_IN
