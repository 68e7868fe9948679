"""The IR of an agent class: its state, its topology, its tools and those who work for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, get_args

from pydantic import BaseModel

from railgraph.core import hints
from railgraph.core.hints import Hint, Namespace
from railgraph.core.source import Source
from railgraph.tools.specs import ToolSpec

if TYPE_CHECKING:
    from railgraph.ir.steps import Program

START, END = "__start__", "__end__"
KEPT = ("iteration", "stop_reason", "stop_detail")
"""The fields of the state that only railgraph writes."""

BuiltIn = Literal["system", "reasoning", "tool", "pass"]
Role = Literal["child", "front", "back"]


@dataclass(frozen=True, slots=True)
class Code:
    """A function of the user's, which gets the state."""

    name: str
    call: Callable[..., Any]
    is_async: bool
    takes: Mapping[str, Literal["config", "runtime"]] = field(default_factory=dict)
    """Its further parameters."""
    on_a_loop: Code | None = None
    """What an async run calls instead."""
    is_graph: bool = False
    """It gives its whole state, and not what has changed."""


@dataclass(frozen=True, slots=True, eq=False)
class Member:
    """An agent or a pipeline that works for an agent, as a tool or as a stage."""

    name: str
    role: Role
    work: Agent | Program
    down: Mapping[str, str]
    """Each field or input that it is given, with the field that this comes from."""
    up: tuple[str, ...]
    """The fields that it may write."""
    models: Any = None
    """Those of a pipeline that was compiled with its own."""


@dataclass(frozen=True, slots=True)
class Branch:
    """Leads on from a node. With no `choose`, the node is built in, and chooses for itself."""

    source: str
    choose: Code | None
    targets: Mapping[Any, str]


Action: TypeAlias = Code | Member | BuiltIn


@dataclass(frozen=True, slots=True)
class Talk:
    """What a model is told, and what it may call. `members` are among the `tools`."""

    model: object
    system: str | Code
    reminder: str | Code
    tools: tuple[ToolSpec, ...]
    members: Mapping[str, Member]
    todo_tools: tuple[str, ...]
    finish: str
    """The name of the tool that ends the work."""
    max_history_tokens: int
    reasoning: Code | None = None
    handle_call: Code | None = None
    objection: Code | None = None
    """Gives the reason why the work may not end yet, if there is one."""


@dataclass(frozen=True, slots=True, eq=False)
class Agent:
    name: str
    fields: Mapping[str, Hint]
    """With their reducers."""
    args_schema: type[BaseModel]
    context_schema: type
    nodes: Mapping[str, Action]
    edges: tuple[tuple[tuple[str, ...], str], ...]
    branches: tuple[Branch, ...]
    entry: Code | None
    exit: Code | None
    talk: Talk | None
    output: Hint
    """The type of its report."""
    max_iterations: int | None
    is_shown: bool
    source: Source
    names: Namespace

    @property
    def members(self) -> list[Member]:
        stages = [one for one in self.nodes.values() if isinstance(one, Member)]
        return [*stages, *(self.talk.members.values() if self.talk else ())]

    @property
    def arrows(self) -> list[tuple[str, str]]:
        sure = [(start, end) for starts, end in self.edges for start in starts]
        return [*sure, *((one.source, to) for one in self.branches for to in one.targets.values())]


def agents_in(agent: Agent) -> Iterator[Agent]:
    """An agent and those below it, but not those in its pipelines."""
    yield agent
    for member in agent.members:
        if isinstance(member.work, Agent):
            yield from agents_in(member.work)


def pipelines_of(agent: Agent) -> Iterator[Program]:
    members = (member for one in agents_in(agent) for member in one.members)
    return (member.work for member in members if not isinstance(member.work, Agent))


def has_reducer(hint: Hint) -> bool:
    """As LangGraph tells: the last note of an `Annotated` is callable."""
    return hints.get_origin(hint) is Annotated and callable(get_args(hint)[-1])


def without_reducer(hint: Hint) -> Hint:
    return get_args(hint)[0] if has_reducer(hint) else hint
