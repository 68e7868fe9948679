"""What an agent knows: its state, its context, its task, and what it shares with its parent."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from langchain_core.messages import AnyMessage
from langgraph.graph.message import add_messages
from pydantic import BaseModel, ConfigDict, Field, PositiveInt
from typing_extensions import TypedDict

from railgraph.core.contracts import brief
from railgraph.core.errors import ConfigError
from railgraph.core.source import Source


class BaseState(TypedDict, total=False):
    """The state of an agent, which a subclass adds fields to.

    `Annotated[T, reducer]` says how several writes are merged.
    `stop_reason` is `"completed"`, or else the name of the limit that was reached, and then
    `stop_detail` and `report` say so in words.
    """

    messages: Annotated[list[AnyMessage], add_messages]
    task: str
    task_scope: str
    task_iterations: PositiveInt | None
    todos: dict[str, bool]
    report: Any
    iteration: int
    stop_reason: str
    stop_detail: str


@dataclass(kw_only=True)
class BaseContext:
    """What a run is given, and never stores. `model` serves each agent that has none of its own."""

    model: Any = None


class ReactArgsSchema(BaseModel):
    """The arguments with which a parent's model calls a child."""

    model_config = ConfigDict(extra="forbid")

    task: str = Field(min_length=1, description="All that it needs to know. It sees nothing else.")
    task_scope: str = Field("", description="What it must keep to.")
    task_iterations: PositiveInt | None = Field(None, description="The most turns it may take.")


class SubagentPolicy:
    """The fields of the state that a child gets from its parent, and those that it gives back."""

    def __init__(self, *, pass_down: Iterable[str] = (), pass_up: Iterable[str] = ()) -> None:
        self.pass_down = _names("pass_down", pass_down)
        self.pass_up = _names("pass_up", pass_up)
        self._source = Source.of_frame(sys._getframe(1))

    def __repr__(self) -> str:
        return f"SubagentPolicy(pass_down={self.pass_down}, pass_up={self.pass_up})"


def _names(option: str, given: object) -> tuple[str, ...]:
    names = [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [None]
    if not all(isinstance(name, str) for name in names):
        raise ConfigError(f"{option}= is a list of the names of fields, not {brief(given)}")
    return tuple(map(str, dict.fromkeys(names)))
