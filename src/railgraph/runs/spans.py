"""Turns a run's spans into rows, which ride on its next commit."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from typing import Any

from railgraph.core.codec import readable
from railgraph.core.spans import Span
from railgraph.runs import tables, texts
from railgraph.runs.records import counts_of
from railgraph.runs.texts import Row

SHOWN_AFTER = 0.25
"""The seconds that a change waits for a commit, before it gets one of its own."""

_WORTH_QUOTING = 600
_compact = json.JSONEncoder(separators=(",", ":"), default=str).encode


class SpanLog:
    """A watcher. `late` is called for a span that ends after the run was released."""

    def __init__(self) -> None:
        self.late: Callable[[], None] | None = None
        self.has_prompts = True
        self._changed: dict[Span, float] = {}

    def changed(self, span: Span) -> None:
        self._changed.setdefault(span, time.monotonic())
        if self.late is not None and span.end is not None:
            self.late()

    @property
    def is_overdue(self) -> bool:
        return any(
            time.monotonic() - since > SHOWN_AFTER for since in [*self._changed.values()][:1]
        )

    def rows(self) -> list[Row]:
        rows: list[Row] = []
        for span in [*self._changed]:
            del self._changed[span]  # first, so that a change from now on is not missed
            content = _content(span, rows, has_prompts=self.has_prompts)
            row = {"start": span.start, "step": span.id, "head": _head(span), "content": content}
            rows.append((tables.spans, row))
        return rows


def as_message(line: str) -> str:
    """The message that tells a model of the `ToolCall` in a line of the journal."""
    call = readable(line)
    said = {"role": "tool", "content": call["result"], "tool_call_id": call["id"]}
    return json.dumps(said | {"name": call["name"]}, ensure_ascii=False, separators=(",", ":"))


def _head(span: Span) -> str:
    end = span.end  # it is set last
    head: dict[str, Any] = {"kind": span.kind, "name": span.name, "path": span.path}
    if span.parent is not None:
        head["parent"] = span.parent.id
    if end is not None:
        head["end"], head["status"] = end, span.status
    if span.error:
        head["error"] = span.error
    if span.usage is not None:
        head["usage"] = counts_of(span.usage)
    head["facts"] = span.facts.copy()
    return _compact(head)


def _content(span: Span, rows: list[Row], *, has_prompts: bool) -> str:
    content: dict[str, Any] = {k: texts.stored(v, rows) for k, v in span.texts.copy().items()}
    if span.inputs:
        if "inputs" not in span.held:
            span.held["inputs"] = {k: texts.stored(v, rows) for k, v in span.inputs.items()}
        content["inputs"] = span.held["inputs"]
    if span.messages and has_prompts:
        if "prompt" not in span.held:
            span.held["prompt"] = _prompt(span, rows)
        content |= span.held["prompt"]
    return _compact(content)


def _prompt(span: Span, rows: list[Row]) -> dict[str, Any]:
    """A conversation repeats itself, so a prompt refers to ranges of the one before it.

    It takes a tool's result from the journal's own text.
    """
    assert span.parent is not None
    start, before = span.parent.held.get("last prompt", (None, ()))
    span.parent.held["last prompt"] = span.start, span.messages
    places = {text: place for place, text in enumerate(before)}
    results, pieces = span.parent.results, list[Any]()
    lines = [results.pop() for _ in range(len(results))]
    quoted = {as_message(line): line for line in lines if len(line) > _WORTH_QUOTING}
    for text in span.messages:
        if (place := places.get(text)) is None:
            line = quoted.get(text)
            pieces.append(
                {"result": texts.stored(line, rows)} if line else texts.stored(text, rows)
            )
        elif pieces and isinstance(pieces[-1], list) and pieces[-1][1] == place:
            pieces[-1][1] += 1
        else:
            pieces.append([place, place + 1])
    refers = any(isinstance(piece, list) for piece in pieces)
    return {"messages": pieces} | ({"after": start} if refers else {})
