"""The function of a spec's `Operator`: whether to pause, and what the person is shown."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from railgraph.ir.steps import Function, as_identifier
from railgraph.pipeline.spec.conditions import Condition


@dataclass(frozen=True, slots=True)
class Notice:
    """`when` is an expression, the name of a function, or `None` for always."""

    owner: str
    when: Condition | str | None
    message: Condition | None = None
    payload: Mapping[str, Condition] = field(default_factory=dict)

    @property
    def __name__(self) -> str:
        return self.when.text if isinstance(self.when, Condition) else self.when or "true"

    def __call__(self, state: object) -> object:
        return self._shown(
            state, self.when.value(state) if isinstance(self.when, Condition) else True
        )

    def parts(self) -> Iterator[Condition]:
        held = (self.when, self.message, *self.payload.values())
        return (part for part in held if isinstance(part, Condition))

    def bound(self, bind: Callable[[Condition], Condition]) -> Notice:
        return replace(
            self,
            when=bind(self.when) if isinstance(self.when, Condition) else self.when,
            message=bind(self.message) if self.message else None,
            payload={name: bind(part) for name, part in self.payload.items()},
        )

    def around(self, when: Function) -> Function:
        """The function that `when` names, with this message and payload."""

        async def later(state: object, verdict: Awaitable[object]) -> object:
            return self._shown(state, await verdict)

        def call(state: object) -> object:
            verdict = when.call(state)
            return (later if inspect.isawaitable(verdict) else self._shown)(state, verdict)

        return replace(when, call=call)

    def _shown(self, state: object, verdict: object) -> object:
        if not verdict or (verdict is not True and not self.message and not self.payload):
            return verdict
        why = "" if self.when is None else f", because `{self.__name__}` holds"
        shown: dict[str, Any] = {
            "message": self.message.value(state) if self.message else f"Review `{self.owner}`{why}."
        }
        if not self.payload:
            return shown | {"output": getattr(state, as_identifier(self.owner))}
        return shown | {name: part.value(state) for name, part in self.payload.items()}
