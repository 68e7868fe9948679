"""What answers in place of the models and the tools while a recorded run is replayed."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any, Protocol


class StandIn(Protocol):
    """The types belong to the packages that call it. A method may block, and may stop the run."""

    def begin(self, run: Any, is_stored: bool, /) -> None:
        """A run is about to start: the replay itself, or one that its code starts."""

    def model(self, caller: Any, /) -> Any:
        """A `Model` that is asked in the form in which the caller's next call was."""

    def reply(self, caller: Any, request: Any, messages: Any, /) -> Any:
        """The `AIMessage` for this request."""

    def settle(self, host: Any, call: Any, /) -> None:
        """Give its outcome to a tool call that the gate has admitted."""

    def overrule(self, host: Any, call: Any, /) -> bool:
        """Give a call the outcome that a person gave it in a fork, if there is one."""

    def output(self, site: Any, slot: str, /) -> str | None:
        """What the slot is to hold, as the codec writes it, if its step is not to run."""


STAND_IN: ContextVar[StandIn | None] = ContextVar("railgraph_stand_in", default=None)
