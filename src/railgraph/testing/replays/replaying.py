"""`replay`: runs the code of today against a recording, and compares how the two ended."""

from __future__ import annotations

import json
import os
import tempfile
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from langchain_core.runnables import RunnableConfig

from railgraph.core.answers import Approve, Edit, Pending, Reject
from railgraph.core.codec import UnreadableError
from railgraph.core.errors import (
    ConfigError,
    InputError,
    NodeError,
    StoppedError,
    node_of,
    show_path,
)
from railgraph.core.handles import Handle
from railgraph.core.names import listed, suggest
from railgraph.core.standins import STAND_IN
from railgraph.engine.compiler import CompileOptions, check
from railgraph.engine.graph import Compiled, Graph
from railgraph.engine.results import Result
from railgraph.engine.running import resume_watched
from railgraph.ir.contents import programs_in
from railgraph.ir.resources import Pipeline
from railgraph.models.resolve import IN_PLACE_OF_ALL
from railgraph.runs import catalog, copies
from railgraph.runs.audit import Audit
from railgraph.runs.records import INPUT, OUTLINE, Entry, Record
from railgraph.testing.replays import recordings as file
from railgraph.testing.replays.absent import absent_model
from railgraph.testing.replays.differences import ReplayError, call_text, difference, lines_of
from railgraph.testing.replays.endings import ending_of
from railgraph.testing.replays.forms import canonical
from railgraph.testing.replays.masking import fields_of, mask_for, unmasked
from railgraph.testing.replays.player import Player, is_named

_RUN = "replay"


def replay(
    pipeline: Pipeline | Compiled,
    path: str | os.PathLike[str],
    *,
    context: object = None,
    recorded: Iterable[object] = (),
    config: RunnableConfig | None = None,
    **options: Unpack[CompileOptions],
) -> Result:
    """Run the pipeline offline against the file that `record` wrote, or raise `ReplayError`.

    No model and no tool is called. Scripted nodes run, but for those in `recorded`, whose outputs
    come from the file. `options` are those of `compile`, for a pipeline that is not compiled yet.
    """
    __tracebackhide__ = True  # pytest then points at the test
    recording = file.read(Path(path))
    with tempfile.TemporaryDirectory(prefix="railgraph-", ignore_cleanup_errors=True) as folder:
        graph = _offline(pipeline, {**options}, Path(folder, "replay.db"))
        names = _names(recorded, graph, recording)
        mask = mask_for(fields_of(context) | graph.plan.intake.resources(context), ())
        player = Player(recording, os.fspath(path), names, mask)
        token = STAND_IN.set(player)
        try:
            outcome = _Replay(graph, player, context, config).outcome()
        finally:
            STAND_IN.reset(token)
    if isinstance(outcome, ReplayError):
        raise outcome.with_traceback(None) from outcome.__cause__
    return outcome


def _offline(pipeline: Pipeline | Compiled, options: dict[str, Any], db: Path) -> Graph:
    """The same code, with no client, and with a database of its own."""
    if isinstance(pipeline, Graph) and options:
        raise ConfigError(f"the graph is compiled already, so it takes no {listed(options)}")
    own = {k: v for k, v in options.items() if k not in ("db", "checkpointer")}
    token = IN_PLACE_OF_ALL.set(absent_model())
    try:
        written: Any = pipeline
        checked = written.plan.recheck({}) if isinstance(written, Graph) else check(written, **own)
        settings = checked.settings.updated(store_prompts=False, run_ahead=False)
        graph = replace(checked, settings=settings).graph(db=db)
    finally:
        IN_PLACE_OF_ALL.reset(token)
    if isinstance(pipeline, Graph):
        graph.config, graph.store = pipeline.config, pipeline.store
    # An edit was recorded as its check had left it, and a validator must not convert it twice.
    graph.plan.editors.update(dict.fromkeys(graph.plan.editors, lambda value, *_: value))
    return graph


def _names(recorded: Iterable[object], graph: Graph, recording: file.Recording) -> list[str]:
    """A misspelt name would let an effect happen."""
    given = [recorded] if isinstance(recorded, str | Handle) else recorded
    names = [str(x.name if isinstance(x, Handle) else getattr(x, "__name__", x)) for x in given]
    known = [step.node for step in recording.steps.values() if step.node]
    known += [step.name for one in programs_in(graph.plan.program) for step in one.steps]
    for name in names:
        if not any(is_named(node, [name]) for node in known):
            hint = suggest(name, dict.fromkeys(known), "the steps are")
            raise ConfigError(f"recorded= names `{name}`, which is no step: {hint}")
    return names


class _Replay:
    def __init__(
        self, graph: Graph, player: Player, context: object, config: RunnableConfig | None
    ) -> None:
        assert graph.plan.db is not None
        self._graph, self._db, self._player = graph, graph.plan.db, player
        self._context, self._config = context, config
        self._resources = graph.plan.intake.resources(context)
        self._answers = [*player.recording.answers]
        self._failure: NodeError | None = None

    def outcome(self) -> Result | ReplayError:
        player, began = self._player, time.perf_counter()
        try:
            self._store_input()
            result = self._stint({})
            while result.status == "paused" and (answers := self._answers_to(result.pending)):
                result = self._stint(answers)
        except ReplayError as error:
            return player.error or error
        except Exception as error:
            if found := player.error or (isinstance(error, StoppedError) and player.suspicion):
                return found
            raise
        if player.error is not None:
            return player.error
        ending = self._other_ending()
        # A call that is missing says more than the outputs that it changed, but less than an error.
        is_same_status = result.status in (player.recording.ending.status, "stopped")
        causes = [player.missing() if is_same_status else ending, self._unasked()]
        if found := next(filter(None, [ending and player.suspicion, *causes, ending]), None):
            found.__cause__ = self._failure
            return found
        return replace(result, seconds=time.perf_counter() - began)

    def _store_input(self) -> None:
        """The run is stored as one that has not begun, so its input is not validated twice."""
        plan, given = self._graph.plan, self._player.recording.input
        if not isinstance(self._loaded(given, "", "the recorded input"), dict):
            raise InputError(f"{self._player.path} is damaged: its `input` has no names")
        text = json.dumps(unmasked(given, self._resources))
        record = Record(_RUN, plan.program.name, plan.fingerprint, "interrupted")
        copies.store(self._db, record, [Entry(OUTLINE, plan.outline_text), Entry(INPUT, text)], [])

    def _stint(self, answers: dict[str, object]) -> Result:
        player = self._player
        player.is_starting = True
        try:
            return resume_watched(
                self._graph, _RUN, answers, player, context=self._context, config=self._config
            )
        except NodeError as error:
            self._failure, reason = error, f"`{show_path(error.path)}` failed: {error.reason}"
            outputs, calls = error.outputs, error.tool_calls
            return Result(_RUN, "failed", outputs, [], error.usage, 0.0, calls, reason, Audit())

    def _answers_to(self, pending: list[Pending]) -> dict[str, object]:
        left, found = [*self._answers], dict[str, file.Answer]()
        for question in pending:
            if answer := next((one for one in left if self._is_for(one, question)), None):
                left.remove(answer)
                found[question.id] = answer
        first = min((one.round for one in found.values()), default=0)
        due = {name: answer for name, answer in found.items() if answer.round == first}
        order = {id(one): place for place, one in enumerate(self._answers)}
        self._answers = [one for one in self._answers if not any(one is x for x in due.values())]
        # Of two rejections that are given together, the first is the run's reason.
        return {
            name: self._given(due[name]) for name in sorted(due, key=lambda x: order[id(due[x])])
        }

    def _is_for(self, answer: file.Answer, question: Pending) -> bool:
        mask, about = self._player.mask, answer.about
        if mask(answer.step) != mask(show_path(question.path)):
            return False
        if about is None or question.kind != "approval":
            return about is None and question.kind != "approval"
        asked = [question.payload["tool"], question.payload["arguments"]]
        return canonical(mask(asked)) == canonical(mask([about.tool, about.arguments]))

    def _given(self, answer: file.Answer) -> object:
        if answer.verdict == "edited":
            edit = self._loaded(answer.value, answer.step, f"the answer for `{answer.step}`")
            return edit if isinstance(edit, Edit) else Edit(edit)
        reason = unmasked(answer.reason, self._resources)
        return Approve() if answer.verdict == "approved" else Reject(reason)

    def _loaded(self, value: file.Coded, step: str, what: str) -> object:
        try:
            return self._graph.plan.codec.loads(json.dumps(unmasked(value, self._resources)))
        except UnreadableError as error:
            raise difference(self._player.path, step, f"{what} no longer fits: {error}") from None

    def _unasked(self) -> ReplayError | None:
        player = self._player
        for answer in () if player.recording.ending.is_short else self._answers:
            step, about = player.mask(answer.step), answer.about
            inside = (step == one or step.startswith(f"{one}[") for one in player.replaced)
            if not answer.optional and not any(inside):
                subject = f" about {call_text(about.tool, about.arguments)}" if about else ""
                what = f"`{step}` did not ask the question{subject} that a person had answered"
                return difference(player.path, step, what)
        return None

    def _other_ending(self) -> ReplayError | None:
        player, stored = self._player, catalog.read_run(self._db, _RUN)
        assert stored is not None
        old, new = player.recording.ending, ending_of(self._db, stored, player.mask)
        was, now = (
            {name: player.mask(held) for name, held in one.model_dump().items()}
            for one in (old, new)
        )
        if old.status == new.status and old.is_short:
            # Which steps end beside a failure, and which of several is the first, is a race.
            for name in old.outputs.keys() ^ new.outputs.keys():
                for side in (was, now):
                    side["outputs"].pop(player.mask(name), None)
            now["reason"] = was["reason"] if self._failed_then_too() else now["reason"]
        if canonical(was) == canonical(now):
            return None
        what = "the run has ended differently"
        if old.status != new.status:
            what = f"the run was {old.status} when it was recorded, and is now {new.status}"
            was["outputs"] = now["outputs"] = {}
        elif changed := [
            name
            for name in {**was["outputs"], **now["outputs"]}
            if canonical([held for key, held in was["outputs"].items() if key == name])
            != canonical([held for key, held in now["outputs"].items() if key == name])
        ]:
            what = f"the output of {listed(changed, 5)} has changed"
        step = show_path(self._failure.path) if self._failure else ""
        return difference(player.path, step, what, lines_of(was), lines_of(now))

    def _failed_then_too(self) -> bool:
        if (error := self._failure) is None:
            return False
        mask, failures = self._player.mask, self._player.recording.failures
        node = node_of(error.path)
        return any(
            mask(reason) == mask(error.reason) and step.startswith(node.partition(".")[0])
            for step, reason in failures.items()
        )
