"""A report or a comparison as text for a person."""

from __future__ import annotations

import shlex
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from railgraph.core.showing import as_json, counted, harmless, one_line, plain, table
from railgraph.core.usage import Usage, dollars, spent
from railgraph.evaluation.statistics import Latency, Share

if TYPE_CHECKING:
    from railgraph.evaluation.comparisons import Comparison
    from railgraph.evaluation.reports import CaseResult, Report

_MOST_SHOWN = 20
_DEFAULT_DB = Path(".railgraph/runs.db")


def of_report(report: Report) -> str:
    blocks = [f"{_title(report)}\n{table([*_figures(report)])}"]
    if fields := report.fields:
        rows = [(name, _share(share)) for name, share in fields.items()]
        blocks.append(table([("field", "accuracy"), *rows]))
    blocks += _nodes(report)
    failures = report.failures
    # What went wrong other than by the scorer's verdict is rarer, and must not be crowded out.
    for case in sorted(failures, key=lambda one: one.outcome == "wrong")[:_MOST_SHOWN]:
        rows = [*_question(case), *_answer(report, case)]
        blocks.append(_block(f"{one_line(case.id, 80)}: {_outcome(report, case)}", rows))
    return _joined(blocks, len(failures), [report])


def of_comparison(both: Comparison) -> str:
    sides = {"candidate": both.candidate, "baseline": both.baseline}
    blocks = []
    for side, report in sides.items():
        blocks += [f"{side}: {_title(report)}\n{table([*_figures(report)])}", *_nodes(report)]
    ours, theirs = both.candidate.fields, both.baseline.fields
    if shared := [name for name in ours if name in theirs]:
        shares = [(name, _share(ours[name]), _share(theirs[name])) for name in shared]
        blocks.append(table([("field", *sides), *shares]))
    reading = "more than chance explains" if both.p_value < 0.05 else "which chance could explain"
    blocks.append(f"{tally(both)}, {reading}")
    changed = [("loss", pair) for pair in both.losses] + [("win", pair) for pair in both.wins]
    for word, pair in changed[:_MOST_SHOWN]:
        rows = [*_question(pair[0])]
        for (side, report), case in zip(sides.items(), pair, strict=True):
            rows += [(side, _outcome(report, case))]
            rows += [(f"- {name}", value) for name, value in _answer(report, case)]
        blocks.append(_block(f"{one_line(pair[0].id, 80)}: {word}", rows))
    return _joined(blocks, len(changed), [*sides.values()])


def headline(report: Report) -> str:
    return f"{_accuracy(report)} {_share(report.share)}"


def shortfall(report: Report, threshold: float) -> str:
    share = f"{report.share.passed:,} of {len(report.cases):,} ({report.accuracy * 100:.5g}%)"
    return f"the {_accuracy(report)}, {share}, is below the threshold of {threshold * 100:g}%"


def tally(both: Comparison) -> str:
    wins, losses, ties = len(both.wins), len(both.losses), len(both.ties)
    counts = f"the candidate wins {wins:,}, loses {losses:,} and ties {ties:,}"
    judged = " (model-judged)" if both.candidate.judge else ""
    return f"{counts}{judged}; p = {both.p_value:.3g} by McNemar's exact test"


def link(run_id: str) -> str:
    """Within the inspector."""
    return f"/#/runs/{urllib.parse.quote(run_id, safe='')}"


def _title(report: Report) -> str:
    scorer = f"judged by the model {report.judge}" if report.judge else f"scorer `{report.scorer}`"
    cases = f"{counted(len(report.cases), 'case')} in {report.seconds:.1f} s"
    return f"`{report.output}` of `{report.pipeline}`, {scorer}, {cases}"


def _figures(report: Report) -> Iterator[tuple[str, str]]:
    yield _accuracy(report), _share(report.share)
    if any(0 < case.score < 1 for case in report.cases):
        yield "mean score", f"{report.mean_score:.3f}"
    outcomes = sorted(report.outcomes.items(), key=lambda one: (one[0] != "passed", -one[1]))
    yield "outcomes", ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes)
    if (latency := report.latency) is not None:
        yield "latency", "p50 {}, p95 {}".format(*_times(latency))
    yield "usage", _spent(report.usage)
    if report.judge:
        yield "judge's usage", _spent(report.judge_usage)
    if reused := sum(case.reused for case in report.cases):
        yield "reused", f"{counted(reused, 'stored run')}, counted in the usage but not timed"


def _nodes(report: Report) -> list[str]:
    timed, used = report.node_latency, report.usage.by_node

    def weight(node: str) -> tuple[int, float]:
        seconds = timed[node].p50 * timed[node].count if node in timed else 0
        return used.get(node, Usage()).total_tokens, seconds

    nodes, rows = [*{**timed, **used}], []
    heaviest = sorted(nodes, key=weight, reverse=True)[:_MOST_SHOWN]
    for node in (node for node in nodes if node in heaviest):
        usage, latency = used.get(node, Usage()), timed.get(node)
        times = (f"{latency.count:,}", *_times(latency)) if latency else ("", "", "")
        paid = (f"{usage.total_tokens:,}", dollars(usage.cost)) if usage.calls else ("", "")
        rows.append((node, *times, *paid))
    more = f"\nand {counted(len(nodes) - len(rows), 'lighter node')}" * (len(nodes) > len(rows))
    return [table([("node", "times", "p50", "p95", "tokens", "cost"), *rows]) + more] * bool(rows)


def _question(case: CaseResult) -> Iterator[tuple[str, str]]:
    yield "input", as_json(plain(case.input))
    yield "expected", as_json(plain(case.expected))


def _answer(report: Report, case: CaseResult) -> Iterator[tuple[str, str]]:
    if case.outcome in ("passed", "wrong", "unscored"):
        yield "got", as_json(plain(case.output))
    if 0 < case.score < 1:
        yield "score", f"{case.score:.3f}"
    if case.reason:
        yield "reason", case.reason
    if report.db is None:
        yield "run", f"{case.run_id} (in no run database)"
    else:
        yield "run", _command(report, "runs", case.run_id)
        yield "inspector", link(case.run_id)


def _block(heading: str, rows: list[tuple[str, str]]) -> str:
    width = max(len(name) for name, _ in rows)
    lines = (
        f"  {name:{width}}  {value if name.endswith('run') else one_line(value, 300)}"
        for name, value in rows
    )
    return "\n".join([heading, *lines])


def _joined(blocks: list[str], listed: int, reports: list[Report]) -> str:
    notes = []
    if listed > _MOST_SHOWN:
        notes.append(f"And {listed - _MOST_SHOWN:,} more; an export has every case.")
    commands = {_command(one, "ui"): None for one in reports if one.db and listed}
    notes += [
        f"Start the inspector with `{one}`, and add a link to its address." for one in commands
    ]
    return harmless("\n\n".join(filter(None, [*blocks, "\n".join(notes)])))


def _command(report: Report, *words: str) -> str:
    db = [] if report.db is None or Path(report.db) == _DEFAULT_DB else ["--db", report.db]
    return shlex.join(["railgraph", *words, *db])


def _accuracy(report: Report) -> str:
    return "model-judged accuracy" if report.judge else "accuracy"


def _outcome(report: Report, case: CaseResult) -> str:
    is_judged = report.judge is not None and case.outcome in ("passed", "wrong")
    return case.outcome + " (model-judged)" * is_judged


def _share(share: Share) -> str:
    low, high = map(_percent, share.interval)
    count = f"{share.passed:,} of {share.total:,}"
    return f"{_percent(share.accuracy)} ({count}; 95% interval {low} to {high})"


def _percent(part: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return f"{min(max(part, 0.001), 0.999) if 0 < part < 1 else part:.1%}"


def _spent(usage: Usage) -> str:
    return spent(usage) + ", cost unknown" * (usage.cost is None)


def _times(latency: Latency) -> tuple[str, ...]:
    both = latency.p50, latency.p95
    return tuple(f"{one:.2f} s" if one >= 1 else f"{one * 1000:.0f} ms" for one in both)
