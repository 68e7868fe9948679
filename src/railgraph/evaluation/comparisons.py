"""Two evaluations of the same cases, side by side."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from railgraph.core.errors import InputError
from railgraph.core.names import listed
from railgraph.core.showing import plain
from railgraph.evaluation import exports, text
from railgraph.evaluation.reports import CaseResult, Report
from railgraph.evaluation.statistics import sign_test

Pair = tuple[CaseResult, CaseResult]


@dataclass(frozen=True, slots=True, repr=False)
class Comparison:
    """Two reports side by side, which `str` gives as text.

    A pair is a case of the candidate, and that of the baseline.
    """

    candidate: Report
    baseline: Report

    @property
    def pairs(self) -> list[Pair]:
        others = {case.id: case for case in self.baseline.cases}
        return [(case, others[case.id]) for case in self.candidate.cases]

    @property
    def wins(self) -> list[Pair]:
        """Where only the candidate passed."""
        return [(ours, theirs) for ours, theirs in self.pairs if ours.passed > theirs.passed]

    @property
    def losses(self) -> list[Pair]:
        return [(ours, theirs) for ours, theirs in self.pairs if ours.passed < theirs.passed]

    @property
    def ties(self) -> list[Pair]:
        return [(ours, theirs) for ours, theirs in self.pairs if ours.passed == theirs.passed]

    @property
    def p_value(self) -> float:
        """Of McNemar's exact test, two-sided."""
        return sign_test(len(self.wins), len(self.losses))

    def to_dict(self) -> dict[str, Any]:
        """In JSON's types."""
        return exports.comparison_record(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As `Report.save`, with both sides of a case in its row."""
        exports.save(path, self.to_dict(), exports.comparison_rows(self))

    def __str__(self) -> str:
        return text.of_comparison(self)

    def __repr__(self) -> str:
        return f"<Comparison: {text.tally(self)}>"


def compare(candidate: Report, baseline: Report) -> Comparison:
    """Pair the cases of two reports by id. They must have the same cases and the same scorer."""
    ours, theirs = ({case.id: case for case in one.cases} for one in (candidate, baseline))
    if lone := [name for name in ours | theirs if name not in ours or name not in theirs]:
        raise InputError(f"only one of the two reports has the cases {listed(lone)}")
    if unlike := [name for name in ours if _question(ours[name]) != _question(theirs[name])]:
        raise InputError(f"the two reports have other inputs or expectations for {listed(unlike)}")
    if (candidate.scorer, candidate.judge) != (baseline.scorer, baseline.judge):
        scorers = " and ".join(f"`{one.judge or one.scorer}`" for one in (candidate, baseline))
        raise InputError(f"the two reports had different scorers, {scorers}")
    if candidate.criteria != baseline.criteria:
        raise InputError("the two reports were judged by different criteria")
    return Comparison(candidate, baseline)


def _question(case: CaseResult) -> object:
    return plain(case.input), plain(case.expected)
