"""`evaluate`: run each case, several at a time, and score it."""

from __future__ import annotations

import contextlib
import re
import threading
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeAlias, Unpack

from railgraph.core.contracts import brief
from railgraph.core.drivers import Driver, TaskDriver, ThreadDriver, finish
from railgraph.core.errors import ConfigError, NodeError, reason_of, show_path
from railgraph.core.journaling import ABSENT
from railgraph.core.names import listed, suggest
from railgraph.core.secrets import redact
from railgraph.core.showing import as_json, one_line, plain
from railgraph.core.values import isolated
from railgraph.engine.caching.serving import require_database
from railgraph.engine.graph import Compiled
from railgraph.engine.running import ResumeOptions, checked_graph
from railgraph.evaluation.attempts import Attempt, Attempts
from railgraph.evaluation.cases import Cases, File, cases_of
from railgraph.evaluation.judges import Judge, Judging
from railgraph.evaluation.matching import part_of
from railgraph.evaluation.reports import CaseResult, Outcome, Report
from railgraph.evaluation.scorers import Case, Equality, Function, Scoring, Verdict
from railgraph.evaluation.subjects import subject_of
from railgraph.evaluation.versions import stamp, version_of
from railgraph.rows.splitting import Warn

Scorer: TypeAlias = Literal["exact", "fields"] | Judge | Callable[..., object]
Progress: TypeAlias = Callable[[CaseResult, int, int], object]

BUILT_IN = ("exact", "fields")
_JOBS = 8


class Options(ResumeOptions, total=False):
    scorer: Scorer | None
    output: object
    name: str | None
    jobs: int | None
    progress: Progress | None


def evaluate(graph: Compiled, cases: Cases, **options: Unpack[Options]) -> Report:
    """Run the graph on each case, and score its output. The runs have their real effects.

    `cases` is a JSON Lines or CSV file, or a list of dicts. `scorer` is `"exact"`, `"fields"`, a
    function or a `Judge`, and `output` names what it scores. `jobs` cases run at a time.
    `progress` is called with each result, the number done and the total. With a `name`, the stored
    runs of that name are carried on, unless the graph has changed. The rest is as for `run`.
    """
    with _named_if_left(evaluation := Evaluation(graph, cases, options, _warn)):
        return evaluation.block()


async def aevaluate(graph: Compiled, cases: Cases, **options: Unpack[Options]) -> Report:
    """`evaluate`, on the running event loop."""
    with _named_if_left(evaluation := Evaluation(graph, cases, options, _warn)):
        return await evaluation.complete(TaskDriver)


@contextlib.contextmanager
def _named_if_left(evaluation: Evaluation) -> Iterator[None]:
    """Only a report would tell a name that was made up, and without it the runs are lost."""
    try:
        yield
    except BaseException as error:
        if evaluation.is_stored:
            error.add_note(f"To carry the evaluation on, give it name={evaluation.name!r}")
        raise


def _warn(text: str) -> None:
    warnings.warn(text.removeprefix("warning: "), stacklevel=2)


def fresh_name() -> str:
    return f"eval-{uuid.uuid4().hex[:8]}"


class Evaluation:
    """One that has been checked. Nothing has run or been stored yet."""

    def __init__(self, graph: Compiled, cases: Cases | File, options: Options, warn: Warn) -> None:
        self._graph = checked_graph(graph, options, [*Options.__annotations__])
        plan, rest = self._graph.plan, dict[str, Any](options)
        self.is_stored = plan.db is not None or bool(self._graph.checkpointer)
        self._subject = subject_of(plan.program, rest.pop("output", None))
        self._attempts, self._lock, self._done = Attempts(), threading.Lock(), 0
        self._scoring = self._scoring_for(rest.pop("scorer", None), options.get("cache"))
        self.progress: Progress | None = rest.pop("progress", None)
        name, jobs = rest.pop("name", None), rest.pop("jobs", None)
        self.name: str = fresh_name() if name is None else name
        if not (isinstance(self.name, str) and re.fullmatch(r"\w[\w.-]{0,99}", self.name)):
            rule = "up to 100 letters, digits, `_`, `.` and `-`"
            raise ConfigError(f"the name of an evaluation has {rule}, unlike {brief(name)}")
        if jobs is not None and (type(jobs) is not int or jobs < 1):
            raise ConfigError(f"jobs= takes a whole number from 1, not {brief(jobs)}")
        if self.progress is not None and not callable(self.progress):
            raise ConfigError("progress= takes a function of (result, done, total)")
        limits = {key: value for key, value in rest.items() if key not in ("context", "config")}
        settings = plan.settings.updated(**limits)
        require_database(settings, plan.db)
        plan.intake.resources(context := rest.get("context"))
        self.cases = cases_of(cases, plan, self._subject, self._scoring, warn)
        # The limit is the whole evaluation's, so the cases under way divide it between them.
        self._width = min(jobs or _JOBS, settings.max_concurrency, len(self.cases))
        self._options: Any = rest | {"max_concurrency": settings.max_concurrency // self._width}
        configs = self._graph.config, rest.get("config")
        chosen = [(one or {}).get("configurable") or {} for one in configs]
        self.version = version_of(plan, (context, {**chosen[0], **chosen[1]}))
        self.run_ids, seen = list[str](), Counter[str]()
        for case in self.cases:
            given = dict(sorted(case.given.items())) if type(case.given) is dict else case.given
            seen[end := stamp(self.version, given)[:12]] += 1
            self.run_ids.append(f"{self.name}-{end}" + f"-{seen[end]}" * (seen[end] > 1))

    def block(self) -> Report:
        return finish(self.complete(ThreadDriver))

    async def complete(self, drive: Callable[[int], Driver]) -> Report:
        began, db = time.perf_counter(), self._graph.plan.db
        with contextlib.closing(drive(self._width)) as driver:
            try:
                results = await driver.gather(len(self.cases), lambda at: self._one(driver, at))
            finally:
                self._attempts.leave()
        where = db.name if db else None
        if db and db.file and db.file.is_relative_to(Path.cwd()):
            where = str(db.file.relative_to(Path.cwd()))
        return Report(
            name=self.name,
            pipeline=self._graph.plan.program.name,
            output=self._subject.name,
            scorer=self._scoring.name,
            judge=self._scoring.judge,
            criteria=self._scoring.criteria,
            cases=_with_every_check(results) if isinstance(self._scoring, Function) else results,
            seconds=time.perf_counter() - began,
            db=where,
        )

    def _scoring_for(self, scorer: object, cache: bool | None) -> Scoring:
        if isinstance(scorer, Judge):
            return Judging(scorer, self._graph.plan, self._attempts, cache)
        if scorer is None or (isinstance(scorer, str) and scorer in BUILT_IN):
            return Equality(scorer, self._subject)
        if callable(scorer):
            return Function(scorer)
        hint = suggest(str(scorer)[:80], BUILT_IN, "give a function, a Judge, or one of")
        raise ConfigError(f"{brief(scorer, 80)} is no scorer: {hint}")

    async def _one(self, driver: Driver, index: int) -> CaseResult:
        case, run_id = self.cases[index], self.run_ids[index]
        given = isolated(case.given)
        made = await self._attempts.make(driver, self._graph, run_id, given, self._options)
        output, verdict = None, Verdict(0)
        outcome: Outcome
        if made.result is None:
            outcome = "failed"
        elif (status := made.result.status) != case.status:
            assert status not in ("cancelled", "interrupted")
            outcome = "wrong" if status == "completed" else status
        elif status != "completed" and case.expected is ABSENT:
            outcome, verdict = "passed", Verdict(1)
        else:
            try:
                output = self._subject.of(made.result)
                verdict = await self._scoring.score(driver, case, output, run_id)
            except (Exception, SystemExit) as error:
                verdict = Verdict(0, error=error)
            outcome = "unscored" if verdict.error else "passed" if verdict.score == 1 else "wrong"
        result = CaseResult(
            id=case.id,
            outcome=outcome,
            input=case.input,
            expected=None if case.expected is ABSENT else case.expected,
            output=output,
            score=float(verdict.score),
            fields=verdict.fields or {".".join(path): False for path in case.wanted if path},
            reason=redact(_reason(case, made, output, verdict)),
            run_id=run_id,
            usage=made.usage,
            judge_usage=verdict.usage,
            reused=made.is_reused,
            seconds=None if made.is_reused else made.seconds,
            node_seconds={} if made.is_reused else made.node_seconds(),
            error=made.error or verdict.error,
        )
        with self._lock:
            self._done += 1
            if self.progress is not None and not self._attempts.is_left:
                self.progress(result, self._done, len(self.cases))
        return result


def _reason(case: Case, made: Attempt, output: object, verdict: Verdict) -> str:
    if isinstance(error := made.error, NodeError):
        return f"node `{show_path(error.path)}` failed: {error.reason}"
    if (error := verdict.error) is not None:
        cause = error.reason if isinstance(error, NodeError) else reason_of(error)
        return f"the scorer failed: {cause}"
    if made.error is not None:
        return reason_of(made.error)
    if made.result is not None and made.result.status != case.status:
        if made.result.status == "paused":
            nodes = {one.node: 0 for one in made.result.pending}
            return f"it waits for an answer at {listed(nodes)}"
        return made.result.reason or f"it completed, but was expected to be {case.status}"
    if not (verdict.reason or verdict.score) and _is_alike(case.wanted.get(()), output):
        return "it differs from the expected text only in spaces or letter case"
    paths = {".".join(path): path for path in case.wanted}

    def difference(name: str) -> str:
        if name not in paths:
            return f"`{name}` is not met"
        got, wanted = part_of(output, paths[name]), case.wanted[paths[name]]
        return f"`{name}` is {_short(got)}, not {_short(wanted)}"

    return verdict.reason or "; ".join(
        difference(k) for k, met in verdict.fields.items() if not met
    )


def _is_alike(expected: object, got: object) -> bool:
    """A spreadsheet does not show the space at the end of a cell."""
    if not (isinstance(expected, str) and isinstance(got, str)) or expected == got:
        return False
    return expected.casefold().split() == got.casefold().split()


def _short(value: object) -> str:
    return one_line(as_json(plain(value)), 80)


def _with_every_check(results: list[CaseResult]) -> list[CaseResult]:
    """A function names its checks only when it scores. A case that it never scored fails them."""
    unmet = {name: False for one in results for name in one.fields}
    is_scored = ("passed", "wrong")
    return [one if one.outcome in is_scored else replace(one, fields=unmet) for one in results]
