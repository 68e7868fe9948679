"""Pairs the steps of two runs, and finds where they differ."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from railgraph.core.journaling import ABSENT
from railgraph.inspector.differences import rows_of
from railgraph.inspector.showing import Json, indented, summary_of, text_of
from railgraph.inspector.steps import output_of, prompt_of
from railgraph.inspector.traces import Trace
from railgraph.runs import catalog
from railgraph.runs.database import Database
from railgraph.runs.history import Step, read_content
from railgraph.runs.records import INPUT, Stored
from railgraph.runs.values import input_of, outputs_of

PAGE = 200
_SECONDS = 2.0

Pair = tuple[Step | None, Step | None, int]
"""A step in either run or in both, and its depth."""


def comparison_of(
    db: Database, left: Trace, right: Trace, start: int, now: float, *, skips_alike: bool
) -> Json:
    """A page ends when it is full, or when it has taken a while. `end` is where the next begins."""
    pairs, rows, end = [*_paired(left.root, right.root, 0)], list[Json](), start
    deadline = time.monotonic() + _SECONDS
    for one, other, depth in pairs[start:]:
        if len(rows) == PAGE or (end > start and time.monotonic() > deadline):
            break
        end += 1
        is_read = one and other and not (_is_copy(right, other, left) or _is_copy(left, one, right))
        both = (_held(db, left, one), _held(db, right, other)) if one and other and is_read else ()
        differences = _differences(*both) if both else []
        if differences or not (one and other and skips_alike):
            sides = [one and left.brief(one, now), other and right.brief(other, now)]
            rows.append({"sides": sides, "depth": depth, "differences": differences})
    has_steps = bool(left.root and right.root)
    wholes = [_whole(db, one, has_steps=has_steps) for one in (left, right)]
    return {
        "runs": [
            summary_of(one.record) | {"worked": one.axis and one.axis.total(now)}
            for one in (left, right)
        ],
        "differences": _differences(*wholes),
        "rows": rows,
        "end": end,
        "length": len(pairs),
    }


def _is_copy(fork: Trace, step: Step, origin: Trace) -> bool:
    """A step that had ended well cannot have changed in the origin since."""
    is_kept = step.facts.get("reused") and not step.facts.get("edited") and step.status == "ok"
    return bool(is_kept) and fork.record.origin == origin.record.id and step.id in origin.steps


def _paired(left: Step | None, right: Step | None, depth: int) -> Iterator[Pair]:
    ours, theirs = _by_place(left), _by_place(right)
    later: dict[object, list[object]] = {}  # the steps of the right run alone, by what they follow
    last = None
    for place in theirs:
        if place in ours:
            last = place
        else:
            later.setdefault(last, []).append(place)
    for place in [*later.get(None, ()), *(p for one in ours for p in (one, *later.get(one, ())))]:
        yield ours.get(place), theirs.get(place), depth
        yield from _paired(ours.get(place), theirs.get(place), depth + 1)


def _by_place(step: Step | None) -> dict[object, Step]:
    """A place does not depend on the order in which parallel steps began, nor on the model."""
    found: dict[object, Step] = {}
    counts = Counter[object]()
    for one in step.children if step else ():
        name = "" if one.kind == "model" else one.name
        place = one.kind, name, one.path, one.facts.get("turn"), one.facts.get("index")
        counts[place] += 1
        found[place, counts[place]] = one
    return found


def _held(db: Database, trace: Trace, step: Step) -> dict[str, Any]:
    content = read_content(db, trace.record.id, step)
    held = {f"input `{name}`": value for name, value in content.inputs.items()}
    held |= {"status": step.facts.get("verdict") or step.status, "error": step.error}
    if step.kind != "model":
        return held | {"output": output_of(step, content)}
    reply = output_of(step, content)
    return held | {
        "model": step.name,
        "settings": step.facts.get("settings", {}),
        "prompt": "\n".join(f"[{one['role']}]\n{_spoken(one)}" for one in prompt_of(content)),
        "tools": content.tools,
        "schema": content.schema,
        "reply": reply if reply is ABSENT else _spoken(reply),
    }


def _spoken(message: Json) -> str:
    calls = map(indented, message.get("calls", ()))
    return "\n".join(filter(None, [text_of(message["content"])[0], *calls]))


def _whole(db: Database, trace: Trace, *, has_steps: bool) -> dict[str, Any]:
    """Where both runs have steps, those show the outputs."""
    stored = Stored(trace.record, catalog.entries_of(db, trace.record.id, [INPUT]))
    given = {f"input `{name}`": _without_ids(held) for name, held in input_of(stored).items()}
    outputs = {} if has_steps else outputs_of(db, stored, None)
    return given | {f"output `{name}`": held for name, held in outputs.items()}


def _without_ids(value: Any) -> Any:
    """An agent's messages get new ids in each run."""
    if isinstance(value, list) and all(
        isinstance(m, dict) and "response_metadata" in m for m in value
    ):
        return [{name: held for name, held in one.items() if name != "id"} for one in value]
    return value


def _differences(left: Mapping[str, Any], right: Mapping[str, Any]) -> list[Json]:
    found = []
    for name in {**left, **right}:
        both = left.get(name, ABSENT), right.get(name, ABSENT)
        texts = [None if one is ABSENT else text_of(one) for one in both]
        if texts[0] != texts[1]:
            if texts[0] and texts[1] and texts[0][1] != texts[1][1]:  # so that "1" differs from 1
                texts = [(indented(one), True) for one in both]
            lines = [one[0].split("\n") if one else [] for one in texts]
            found.append({"name": name, "rows": rows_of(*lines)})
    return found
