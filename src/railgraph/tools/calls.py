"""A call on its way through the gate, the place where it is made, and the order of a turn."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

from railgraph.core.answers import Answer, Approve, Edit, Question, Reject
from railgraph.core.drivers import Driver
from railgraph.core.journaling import ABSENT, Journaled
from railgraph.core.limit import Limit
from railgraph.core.spans import Span, Traced
from railgraph.tools.records import SERVED, Request, ToolCall
from railgraph.tools.specs import Arguments, Found, ToolSpec

_WAITING = {"approval": "waiting", "in_doubt": "in_doubt"}
_SAID = {Approve: "approved", Edit: "edited", Reject: "rejected"}


class Host(Journaled, Traced, Protocol):
    """The place in a run where the calls are made."""

    @property
    def driver(self) -> Driver: ...

    @property
    def slots(self) -> Limit: ...

    @property
    def path(self) -> tuple[str, ...]: ...

    @property
    def resources(self) -> Mapping[str, Any]: ...

    def check_running(self) -> None: ...

    async def confirm_failure(self) -> None:
        """Raise if a failure may be the doing of whatever is stopping the run."""

    def key(self, slot: str) -> str:
        """A name for the slot that no other place or run has."""

    def answer(self, slot: str) -> Answer | None: ...

    def pause(self, questions: Sequence[Question], below: Sequence[Exception]) -> NoReturn:
        """`below` are the pauses of delegations, whose questions are asked with these."""

    async def record(self, slot: str, call: ToolCall, *, is_shown: bool) -> None: ...


@dataclass(slots=True)
class Call:
    """On its way through the gate. It ends with an `outcome`, or stops at a `question`."""

    request: Request
    turn: int
    index: int
    tool: ToolSpec | None
    arguments: Arguments | None = None
    note: str = ""
    question: Question | None = None
    pause: Exception | None = None
    """Of a delegation, in which someone waits for a person."""
    outcome: ToolCall | None = None
    is_recorded: bool = False
    found: Sequence[Found] = ()
    writes: Sequence[tuple[str, Any]] = ()
    value: Any = ABSENT
    """What the tool returned, even if that was not valid."""
    cause: Exception | None = None
    started: float | None = None
    answer: Answer | None = None
    """What a person said of it."""

    def slot(self, part: str) -> str:
        return f"call {self.turn}.{self.index} {part}"

    @property
    def facts(self) -> dict[str, Any]:
        """For its span."""
        facts: dict[str, Any] = {"call_id": self.request.id, "turn": self.turn, "index": self.index}
        if self.tool is not None:
            kind = "write" if self.tool.writes else "read"
            facts["effect"] = "delegation" if self.is_delegation else self.tool.effect or kind
        return facts | ({"answer": _SAID[type(self.answer)]} if self.answer else {})

    def report_to(self, span: Span) -> None:
        if (outcome := self.outcome) is None:
            span.status = "paused"
            span.note(
                **({} if self.question is None else {"verdict": _WAITING[self.question.kind]})
            )
            return
        span.output = outcome
        if outcome.status not in SERVED:
            span.status = span.facts["ending"] = (
                "failed" if outcome.status == "error" else "rejected"
            )
            span.error = outcome.result[:2_000]
            span.error_type = type(self.cause).__name__ if self.cause else "ToolError"
        span.note(verdict=outcome.status)

    @property
    def is_write(self) -> bool:
        is_open = self.outcome is None and not self.is_delegation
        return is_open and self.tool is not None and self.tool.writes

    @property
    def is_delegation(self) -> bool:
        return self.tool is not None and self.tool.delegate is not None


def batches(calls: Sequence[Call]) -> Iterator[list[Call]]:
    """The calls that may be made at once, in order, up to the first that waits for a person.

    A write goes alone. Delegations all go together, at the place of the last of them.
    """
    ready = list(itertools.takewhile(lambda call: call.question is None, calls))
    last = max((call.index for call in ready if call.is_delegation), default=0)
    ready.sort(key=lambda call: last if call.is_delegation else call.index)
    for is_write, group in itertools.groupby(ready, lambda call: call.is_write):
        together = list(group)
        yield from ([call] for call in together) if is_write else [together]
