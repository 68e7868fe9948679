"""What an evaluation found: each case, and the figures over all of them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from railgraph.core.contracts import brief
from railgraph.core.errors import ConfigError, RailgraphError
from railgraph.core.usage import Usage
from railgraph.evaluation import exports, text
from railgraph.evaluation.statistics import Latency, Share, latency_of

Outcome = Literal["passed", "wrong", "failed", "paused", "rejected", "stopped", "unscored"]


class AccuracyError(RailgraphError, AssertionError):
    """The accuracy is below what was required. The message holds the report."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CaseResult:
    """How one case went."""

    id: str
    outcome: Outcome
    """`wrong` is the scorer's verdict, and `unscored` means that the scorer gave none. The others
    but `passed` say how a run ended that did not complete."""
    input: Any
    expected: Any
    output: Any
    score: float
    fields: Mapping[str, bool]
    """Whether each expected field was right."""
    reason: str
    """The error, the judge's reason, or the fields that differ."""
    run_id: str
    usage: Usage
    judge_usage: Usage
    reused: bool
    """Its run was stored already, wholly or in part, and so it was not timed."""
    seconds: float | None
    node_seconds: Mapping[str, Sequence[float]] = field(repr=False)
    error: BaseException | None = field(repr=False)

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class Report:
    """The scores of an evaluation, which `str` gives as text.

    Every case counts towards the accuracy, however its run ended.
    """

    name: str
    pipeline: str
    output: str
    scorer: str
    judge: str | None
    """The model that decided, if one did."""
    criteria: str | None
    """What that model was told to hold the outputs to."""
    cases: Sequence[CaseResult]
    seconds: float
    db: str | None
    """Where the runs are stored, as `--db` takes it."""

    @property
    def share(self) -> Share:
        return Share(sum(case.passed for case in self.cases), len(self.cases))

    @property
    def accuracy(self) -> float:
        return self.share.accuracy

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the accuracy."""
        return self.share.interval

    @property
    def mean_score(self) -> float:
        return sum(case.score for case in self.cases) / len(self.cases)

    @property
    def outcomes(self) -> Mapping[Outcome, int]:
        return Counter(case.outcome for case in self.cases)

    @property
    def failures(self) -> list[CaseResult]:
        return [case for case in self.cases if not case.passed]

    @property
    def fields(self) -> dict[str, Share]:
        """For each field, of the cases that expect it."""
        totals = Counter(name for case in self.cases for name in case.fields)
        met = Counter(name for case in self.cases for name, is_met in case.fields.items() if is_met)
        return {name: Share(met[name], total) for name, total in totals.items()}

    @property
    def usage(self) -> Usage:
        """Of the runs, without the judge."""
        return _total(case.usage for case in self.cases)

    @property
    def judge_usage(self) -> Usage:
        return sum((case.judge_usage for case in self.cases), Usage())

    @property
    def latency(self) -> Latency | None:
        return latency_of(case.seconds for case in self.cases if case.seconds is not None)

    @property
    def node_latency(self) -> dict[str, Latency]:
        """Over each time that a node ran."""
        times: dict[str, list[float]] = {}
        for case in self.cases:
            for node, seconds in case.node_seconds.items():
                times.setdefault(node, []).extend(seconds)
        return {node: one for node, seconds in times.items() if (one := latency_of(seconds))}

    def require(self, threshold: float) -> None:
        """Raise `AccuracyError` if the accuracy is below `threshold`, which is from 0 to 1."""
        if isinstance(threshold, bool) or not 0 <= threshold <= 1:
            raise ConfigError(f"a threshold is from 0 to 1, such as 0.9, not {brief(threshold)}")
        if self.accuracy < threshold:
            raise AccuracyError(f"{text.shortfall(self, threshold)}\n\n{self}")

    def to_dict(self) -> dict[str, Any]:
        """In JSON's types."""
        return exports.report_record(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.csv` or `.jsonl` file with a row for each case, or all of it as `.json`."""
        exports.save(path, self.to_dict(), exports.report_rows(self))

    def __str__(self) -> str:
        return text.of_report(self)

    def __repr__(self) -> str:
        return f"<Report of `{self.pipeline}`: {text.headline(self)}>"


def _total(usages: Iterable[Usage]) -> Usage:
    total, by_node = Usage(), dict[str, Usage]()
    for usage in usages:
        total += usage
        for node, share in usage.by_node.items():
            by_node[node] = by_node.get(node, Usage()) + share
    return replace(total, by_node=by_node)
