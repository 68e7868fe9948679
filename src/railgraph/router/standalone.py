"""Stands in for a run, for a router's own tool calls and model calls."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from railgraph.core.answers import Question
from railgraph.core.drivers import Driver
from railgraph.core.journaling import ABSENT, EntryKind
from railgraph.core.limit import Limit
from railgraph.tools.records import ToolCall


@dataclass(frozen=True, slots=True)
class Standalone:
    """Nothing is stored, and nobody can be asked."""

    driver: Driver
    name: str = field(default_factory=lambda: uuid.uuid4().hex)
    slots: Limit = field(default_factory=lambda: Limit(1))
    path: tuple[str, ...] = ()
    resources: Mapping[str, Any] = field(default_factory=dict)

    def key(self, slot: str) -> str:
        return self.name

    def recall(self, slot: str) -> Any:
        return ABSENT

    def answer(self, slot: str) -> None: ...

    def check_running(self) -> None: ...

    async def confirm_failure(self) -> None: ...

    async def keep(self, slot: str, value: object, kind: EntryKind = "note") -> None: ...

    async def record(self, slot: str, call: ToolCall, *, is_shown: bool) -> None: ...

    def calling(self, *about: object) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def show_prompt(self, *parts: object) -> None: ...

    def pause(self, questions: Sequence[Question], below: Sequence[Exception]) -> NoReturn:
        raise AssertionError("a single call hands its question back")
