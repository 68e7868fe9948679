"""A report or a comparison as JSON, JSON Lines, or CSV that is safe in a spreadsheet."""

from __future__ import annotations

import csv
import dataclasses
import io
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from railgraph.core.errors import ConfigError
from railgraph.core.showing import as_json, harmless, plain
from railgraph.core.usage import usage_record
from railgraph.evaluation.statistics import Latency, Share
from railgraph.evaluation.text import link

if TYPE_CHECKING:
    from railgraph.evaluation.comparisons import Comparison
    from railgraph.evaluation.reports import CaseResult, Report

Row = dict[str, Any]

_SUFFIXES = (".csv", ".jsonl", ".json")
# Where the list separator is a semicolon, a spreadsheet also begins a cell after one, or after a
# line break, whatever the quotes say.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\n]))(?=[ "]*+[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=[\t\n])')
_LONGEST = 32_000  # Excel holds 32,767 units of UTF-16 in a cell, and this leaves room for a note
_SHARED = ("id", "input", "expected")


def report_record(report: Report) -> Row:
    timed, usage = report.node_latency, usage_record(report.usage)
    return {
        "name": report.name,
        "pipeline": report.pipeline,
        "output": report.output,
        "scorer": report.scorer,
        "model_judged": report.judge is not None,
        "judge": report.judge,
        "criteria": report.criteria,
        **_share(report.share),
        "mean_score": report.mean_score,
        "outcomes": dict(report.outcomes),
        "fields": {name: _share(share) for name, share in report.fields.items()},
        "seconds": report.seconds,
        "latency": _latency(report.latency),
        "node_latency": {node: _latency(one) for node, one in timed.items()},
        "usage": usage,
        "judge_usage": usage_record(report.judge_usage),
        "cases": [_case(report, case) for case in report.cases],
    }


def comparison_record(both: Comparison) -> Row:
    ours, theirs = report_record(both.candidate), report_record(both.baseline)
    others = {case["id"]: case for case in theirs.pop("cases")}
    return {
        "model_judged": ours["model_judged"],
        "wins": len(both.wins),
        "losses": len(both.losses),
        "ties": len(both.ties),
        "p_value": both.p_value,
        "cases": [_paired(case, others[case["id"]]) for case in ours.pop("cases")],
        "candidate": ours,
        "baseline": theirs,
    }


def report_rows(report: Report) -> Iterator[Row]:
    return (_row(report, case) for case in report.cases)


def comparison_rows(both: Comparison) -> Iterator[Row]:
    for ours, theirs in both.pairs:
        row = _paired(_row(both.candidate, ours), _row(both.baseline, theirs))
        for side in ("candidate", "baseline"):
            row |= {f"{side}.{name}": value for name, value in row.pop(side).items()}
        yield row


def checked_path(path: str | os.PathLike[str]) -> Path:
    file = Path(path).expanduser()
    if file.suffix.lower() not in _SUFFIXES:
        raise ConfigError(f"an export is a .csv, .jsonl or .json file, unlike {file}")
    if not os.path.isdir(file.parent):
        raise ConfigError(f"{file} cannot be written: there is no folder {file.parent}")
    if os.path.isdir(file) or not os.access(file if os.path.exists(file) else file.parent, os.W_OK):
        raise ConfigError(f"{file} cannot be written: it is a folder, or is read-only")
    return file


def save(path: str | os.PathLike[str], record: Row, rows: Iterable[Row]) -> None:
    file = checked_path(path)
    if (suffix := file.suffix.lower()) == ".csv":
        text = "\ufeff" + _csv([*rows])  # without the mark, Excel assumes a local encoding
    else:
        lines = [record] if suffix == ".json" else record["cases"]
        text = "".join(f"{as_json(line, ensure_ascii=True)}\n" for line in lines)
    try:
        file.write_bytes(text.encode())
    except OSError as error:
        raise ConfigError(f"{file} cannot be written: {error.strerror}") from None


def _case(report: Report, case: CaseResult) -> Row:
    return {
        "id": case.id,
        "outcome": case.outcome,
        "passed": case.passed,
        "model_judged": report.judge is not None,
        "score": case.score,
        "input": plain(case.input),
        "expected": plain(case.expected),
        "output": plain(case.output),
        "reason": case.reason,
        "fields": dict(case.fields),
        "run_id": case.run_id,
        "link": link(case.run_id) if report.db else None,
        "reused": case.reused,
        "seconds": case.seconds,
        "usage": usage_record(case.usage),
        "judge_usage": usage_record(case.judge_usage),
    }


def _row(report: Report, case: CaseResult) -> Row:
    row = _case(report, case)
    row |= {name: one for name in row if isinstance(one := getattr(case, name, None), Decimal)}
    row |= {f"field.{name}": is_met for name, is_met in row.pop("fields").items()}
    usages = {"": row.pop("usage"), "judge_": row.pop("judge_usage")}
    for lead, usage in [*usages.items()][: 2 if report.judge else 1]:
        row |= {lead + name: usage[name] for name in ("input_tokens", "output_tokens")}
        row[f"{lead}cost"] = "unknown" if usage["cost"] is None else usage["cost"]
    return row


def _paired(ours: Row, theirs: Row) -> Row:
    result = ("tie", "win", "loss")[ours["passed"] - theirs["passed"]]
    own, other = ({k: v for k, v in one.items() if k not in _SHARED} for one in (ours, theirs))
    shared = {name: ours[name] for name in _SHARED}
    return {**shared, "result": result, "candidate": own, "baseline": other}


def _share(share: Share) -> Row:
    counts = {"passed": share.passed, "total": share.total}
    return {"accuracy": share.accuracy, "interval": [*share.interval], **counts}


def _latency(latency: Latency | None) -> Row | None:
    return None if latency is None else dataclasses.asdict(latency)


def _csv(rows: list[Row]) -> str:
    names = [*{name: None for row in rows for name in row}]
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name)) for name in names] for row in rows)
    return out.getvalue()


def _cell(value: Any) -> object:
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float | Decimal) and math.isfinite(value):
        return value
    text = as_json(value) if isinstance(value, Mapping | list) else str(value)
    text = _FORMULA.sub("'", harmless(text.replace("\r\n", "\n")))
    # What overflows a cell would be read as further cells, which no quote protects.
    kept = text.encode("utf-16-le")[: 2 * _LONGEST].decode("utf-16-le", errors="ignore")
    return text if kept == text else f"{kept} [cut: a JSON export has all of it]"
