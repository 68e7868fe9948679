"""`eval`: finds the graphs and the scorer, shows the progress, and prints what was found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from railgraph.cli.failures import UsageError
from railgraph.cli.importing import import_target, importing_once, split_target
from railgraph.cli.progress import BatchProgress, live_bars
from railgraph.cli.requests import Request
from railgraph.cli.status import Status
from railgraph.cli.storage import Storage
from railgraph.cli.targets import Target
from railgraph.cli.terminal import Terminal
from railgraph.core.errors import ConfigError
from railgraph.core.names import suggest
from railgraph.core.showing import counted, one_line
from railgraph.engine.graph import Graph
from railgraph.evaluation import CaseResult, Comparison, Judge, Report
from railgraph.evaluation.cases import File
from railgraph.evaluation.exports import checked_path
from railgraph.evaluation.running import BUILT_IN, Evaluation, Options, Scorer, fresh_name
from railgraph.evaluation.text import shortfall
from railgraph.evaluation.versions import named_prompts
from railgraph.pipeline.spec.loading import SUFFIXES
from railgraph.rows.reading import read_text, require_utf8

_MOST_NOTED = 3


@dataclass(frozen=True, slots=True)
class Side:
    """What is evaluated. Each of `prompts` is `[NAME=]FILE`."""

    request: Request
    prompts: Sequence[str]

    def baseline(self, target: str | None, models: Mapping[str, str], prompts: list[str]) -> Side:
        """It has this side's models, and for the same target its prompts, unless given others."""
        request = self.request
        if target is not None:
            using = request.target.using if _is_spec(target) else None
            request = replace(request, target=Target(target, using))
        chosen = models if "default" in models else {**request.models, **models}
        is_same = target is None
        return Side(replace(request, models=chosen), [*(self.prompts if is_same else ()), *prompts])

    def open(self, terminal: Terminal) -> tuple[Graph, Storage]:
        texts = dict(map(_prompt, self.prompts))
        graph, storage, _ = self.request.open(terminal)
        if not texts:
            return graph, storage
        plan, own = graph.plan, named_prompts(graph.plan.program)
        for name in (name for name in texts if name not in own):
            hint = "its prompts are written in place; compare two targets with --against."
            hint = suggest(name, own, "write NAME=FILE, where NAME is one of") if own else hint
            raise UsageError(f"`{plan.program.name}` has no prompt named `{name}`: {hint}")
        checked = replace(plan.recheck({}, own | texts), settings=plan.settings)
        if plan.db is not None:
            return checked.graph(db=plan.db.address), storage
        saver = graph.checkpointer
        return checked.graph(None if isinstance(saver, bool) else saver), storage


@dataclass(frozen=True, slots=True)
class Scoring:
    scorer: str | None
    judge: str | None
    criteria: str | None
    output: str | None

    def find(self, target: Target) -> Scorer | None:
        if self.judge is not None:
            return Judge(self.judge, self.criteria)
        if self.scorer is None or self.scorer in BUILT_IN:
            return cast("Scorer | None", self.scorer)
        place, _, name = self.scorer.rpartition(":")
        place = place or target.using or split_target(target.text)[0]
        if _is_spec(place):
            raise UsageError(f"--scorer: a spec file has no functions; write MODULE:{name}")
        held = vars(module := import_target(place))
        if not callable(found := held.get(name)):
            own = [k for k, v in held.items() if getattr(v, "__module__", "") == module.__name__]
            hint = suggest(name, [*BUILT_IN, *own], "give MODULE:FUNCTION, or one of")
            raise UsageError(f"--scorer: {place} has no function `{name}`: {hint}")
        return cast("Scorer", found)


@dataclass(frozen=True, slots=True)
class Order:
    """`again` holds the options that the command for carrying on must repeat."""

    cases: str
    name: str | None
    jobs: int | None
    threshold: float | None
    out: str | None
    as_json: bool
    again: Sequence[str]


def evaluate(terminal: Terminal, sides: Sequence[Side], scoring: Scoring, order: Order) -> Status:
    """The first side is the candidate, and a second its baseline."""
    out, cases, request = _export_of(order), File.read(order.cases), sides[0].request
    with importing_once():  # or the scorer would have other classes than the outputs
        graphs, storages = zip(*(side.open(terminal) for side in sides), strict=True)
        scorer = scoring.find(request.target)
    name, warned = order.name or fresh_name(), dict[str, None]()
    options = cast("Options", {**request.options, "scorer": scorer, "output": scoring.output})
    ready = [
        Evaluation(graph, cases, {**options, "name": one, "jobs": order.jobs}, warned.setdefault)
        for graph, one in zip(graphs, (name, f"{name}.baseline"), strict=False)
    ]
    if len(ready) == 2 and ready[0].version == ready[1].version:
        warned["warning: both sides have the same code, prompts and models"] = None
    for warning in warned:
        terminal.note(warning)
    for evaluation, storage in zip(ready, storages, strict=True):
        _announce(terminal, evaluation, storage)
        storage.prepare()
    more = [*order.again, *["--json"] * order.as_json, "--name", name]
    command = request.command("eval", [request.target.text, order.cases], *more)
    try:
        reports = _reports(terminal, ready)
    except KeyboardInterrupt as stop:
        for storage in storages:
            storage.let_go()
        if storages[0].is_lasting:
            stop.add_note(request.advice("To carry the evaluation on", command))
        raise
    found = Comparison(*reports) if len(reports) == 2 else reports[0]
    try:
        if order.as_json:
            terminal.record(found.to_dict())
        else:
            terminal.say(str(found))
    finally:
        if out is not None:
            found.save(out)
    outcomes = {outcome for report in reports for outcome in report.outcomes}
    if storages[0].is_lasting and outcomes - {"passed", "wrong", "rejected"}:
        lead = "To carry on the runs that have not ended, and score all again"
        terminal.note(request.advice(lead, command))
    return _status(terminal, reports, order.threshold)


def _reports(terminal: Terminal, ready: Sequence[Evaluation]) -> list[Report]:
    seen = Counter[str]()
    with live_bars() as bars:
        bar = BatchProgress(terminal, bars, sum(len(one.cases) for one in ready), "cases")

        def progress(result: CaseResult, *_: int) -> None:
            seen[result.outcome] += 1
            # A wrong key or a broken scorer shows at once, and not after every case is paid for.
            if result.error and seen["failed"] + seen["unscored"] <= _MOST_NOTED:
                terminal.note(f"{one_line(result.id, 80)}: {one_line(result.reason)}")
            bar.show(seen.total(), seen.total() - seen["passed"])

        for evaluation in ready:
            evaluation.progress = progress
        return [evaluation.block() for evaluation in ready]


def _announce(terminal: Terminal, evaluation: Evaluation, storage: Storage) -> None:
    """A process that is killed cannot say afterwards how to go on."""
    if not storage.is_lasting:
        return
    name, ids = evaluation.name, evaluation.run_ids
    stored = storage.records(f"{name}-", ids)
    if known := sum(one in stored for one in ids):
        runs = f"{known:,} of its {counted(len(ids), 'run')}"
        terminal.note(f"carrying on {name}: {storage.name} has {runs}")
    elif stored:
        terminal.note(f"{name} had other code, prompts, models or inputs, so all runs afresh")
    elif not name.endswith(".baseline"):
        terminal.note(f"storing the runs in {storage.name}; --name {name} carries them on")


def _status(terminal: Terminal, reports: Sequence[Report], threshold: float | None) -> Status:
    if threshold is not None and reports[0].accuracy < threshold:
        terminal.note(f"error: {shortfall(reports[0], threshold)}")
        return Status.FAILED
    for report, side in zip(reports, ("", " of the baseline"), strict=False):
        if not (report.outcomes["passed"] or report.outcomes["wrong"]):
            terminal.note(f"error: no case{side} could be scored")
            return Status.FAILED
    return Status.COMPLETED


def _export_of(order: Order) -> Path | None:
    if order.out is None:
        return None
    try:
        out, cases = checked_path(order.out).absolute(), Path(order.cases).expanduser()
    except ConfigError as error:
        raise UsageError(f"--out: {error}") from None
    if out.exists() and cases.exists() and out.samefile(cases):
        raise UsageError(f"--out would overwrite the cases in {order.cases}")
    return out


def _prompt(given: str) -> tuple[str, str]:
    name, equals, file = given.partition("=")
    if not equals:
        name, file = Path(given).stem, given
    require_utf8(text := read_text(file), file)
    return name, text


def _is_spec(target: str) -> bool:
    return target.lower().endswith(SUFFIXES)
