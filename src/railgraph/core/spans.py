"""A stretch of work in a run, for the run database, OpenTelemetry and evaluations alike."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from railgraph.core.journaling import ABSENT
from railgraph.core.usage import Usage

SpanKind = Literal["run", "node", "part", "loop", "agent", "code", "model", "tool"]
"""A `part` is an item, a variant, a merge or a pass. A `loop` is a flow's parallel `for`, and
`code` a hook or a node that an agent's author wrote."""
SpanStatus = Literal["running", "ok", "skipped", "paused", "failed", "rejected", "stopped"]

RUN = "run"
"""The id of the run's own span."""

_latest, _reading = 0.0, threading.Lock()


def now() -> float:
    """The time, and later than any that this process has been given, so that it orders things."""
    global _latest
    with _reading:
        _latest = max(time.time(), _latest + 1e-6)
        return _latest


class Watcher(Protocol):
    """Its methods may be called from any thread."""

    def changed(self, span: Span) -> None:
        """The span has begun, has learnt something, or has ended."""


@dataclass(slots=True, eq=False)
class Span:
    """One spell of work on a step. A step that is resumed has several, with one `id`.

    The `facts`, each where it applies:

    - A node: `after`, the steps that it waits for; `code`, if it is Python that may have effects.
    - A model call: `provider`, `model`, `settings`, `server`, `output_type`, `response_model`,
      `response_id`, `finish_reason`, `cache_read_tokens`, `cache_write_tokens`; `estimated`, if the
      provider counted no tokens; `sent`, when its last request left; `retries`, each with `error`,
      `type`, `wait` and `time`; `repair`, its number, with the `problem` of the reply before. For
      replays: `dialect`; `prompted`, if the schema is in the prompt; `number`, in its dialogue;
      `replaces`, the numbers of replies that were given up; `raised`, what its error was.
    - A parallel `for`: `cut_short`, if an iteration ended it while later ones were under way.
    - A tool call: `verdict`, a `CallStatus`, `waiting` or `in_doubt`; `effect`, `call_id`, `turn`,
      `index`; `answer`, what a person said.
    - Any: `cached`; `reused` and `edited`, in a fork; `ending`, a status other than `ok` that is
      known before the result is stored.
    - For forks: `place`; `asked`, its questions; `call`, if a flow made it; `changes_arguments`.
    """

    kind: SpanKind
    name: str
    id: str
    """Where the step has an output in the journal, this is its key."""
    path: tuple[str, ...]
    parent: Span | None
    facts: dict[str, Any]
    changed: Callable[[Span], None]
    start: float = field(default_factory=now)
    end: float | None = None
    status: SpanStatus = "running"
    error: str = ""
    error_type: str = ""
    usage: Usage | None = None
    """Of a model call, with its retries."""
    inputs: dict[str, str] = field(default_factory=dict)
    """Each as the codec writes it."""
    messages: list[str] = field(default_factory=list)
    """A model's prompt, as JSON for each message."""
    texts: dict[str, str] = field(default_factory=dict)
    """As JSON: a request's `tools` and `schema`, and an `output` that the journal does not have."""
    output: Any = ABSENT
    """A tool's `ToolCall`, or the fields of a model's reply."""
    results: list[str] = field(default_factory=list)
    """The journal's lines for the tool calls within it, until the next prompt has quoted them."""
    held: dict[str, Any] = field(default_factory=dict)
    """What watchers keep with it."""

    def note(self, **facts: object) -> None:
        self.facts.update(facts)
        self.changed(self)


CALL: ContextVar[Span | None] = ContextVar("railgraph_call", default=None)
"""The model call or the tool call that the code is in."""


class Traced(Protocol):
    """What a model call and a tool gate need in order to be seen."""

    def calling(
        self,
        kind: SpanKind,
        name: str,
        slot: str,
        facts: dict[str, Any],
        inputs: Mapping[str, Any] | None = None,
        /,
    ) -> contextlib.AbstractContextManager[Span | None]:
        """`slot` is where the result is kept. It gives `None` if nothing watches the run."""

    def show_prompt(self, span: Span, parts: Callable[[], tuple[Any, Any, Any]], /) -> None:
        """`parts` gives the messages, the tools and the schema as plain data."""
