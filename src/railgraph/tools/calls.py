"""A call on its way through the gate, the place where it is made, and the order of a turn."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

from railgraph.core.answers import Answer, Question
from railgraph.core.drivers import Driver
from railgraph.core.journaling import ABSENT, Journaled
from railgraph.core.limit import Limit
from railgraph.tools.records import Request, ToolCall
from railgraph.tools.specs import Arguments, Found, ToolSpec


class Host(Journaled, Protocol):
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

    def slot(self, part: str) -> str:
        return f"call {self.turn}.{self.index} {part}"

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
