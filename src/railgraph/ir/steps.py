"""The IR: a program is steps, and a step is a body wrapped in its modifiers.

A step starts with the values that its `reads` name. Each wrapper may add one, such as a fan-out's
item, and the innermost body takes the ones that its `params` name.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from railgraph.core.hints import Hint, Namespace
from railgraph.core.source import Source
from railgraph.core.templates import Template
from railgraph.ir.agents import Agent
from railgraph.ir.machines import Machine
from railgraph.tools.specs import ToolSpec

if TYPE_CHECKING:
    from railgraph.ir.flow.blocks import Flow

NO_DEFAULT: Any = inspect.Parameter.empty
LABEL = "node_id"
"""An input that every pipeline accepts."""

RESERVED = frozenset({"configurable", "checkpoint_id", "checkpoint_ns", "checkpoint_map"})
"""The names that LangGraph allows no node or state key to have."""

Origin = Literal["node", "input", "context", "argument"]
Effect = Literal["none", "read", "write", "unknown"]
"""What a step may do outside the run, apart from spending tokens. Python code is `"unknown"`,
unless it is declared pure."""

Mode = Literal["scripted", "think", "agent", "act"]


@dataclass(frozen=True, slots=True)
class Param:
    """A value that a body takes."""

    name: str
    hint: Hint
    source: Source
    default: Any = NO_DEFAULT
    positional: bool = False

    @property
    def required(self) -> bool:
        return self.default is NO_DEFAULT


@dataclass(frozen=True, slots=True)
class Function:
    """A user's function of one argument: a merge, a condition or a key."""

    call: Callable[[Any], Any]
    name: str
    takes: Hint
    gives: Hint
    is_async: bool
    source: Source


@dataclass(frozen=True, slots=True)
class Prompt:
    """A template, with the place where it was written."""

    template: Template
    source: Source
    label: str
    in_file: bool = False


@dataclass(frozen=True, slots=True)
class Script:
    """Call a Python function."""

    call: Callable[..., Any]
    is_async: bool
    params: tuple[Param, ...]
    output: Hint
    is_checked: bool = True


@dataclass(frozen=True, slots=True)
class Think:
    """Ask a model. `prompt` is `None` until a named prompt has been found."""

    prompt: Prompt | None
    model: object
    params: tuple[Param, ...]
    output: Hint
    source: Source
    appended: tuple[str, ...] = ()
    """The params that follow the rendered template."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Further names by which the template may call a param."""
    mode: Mode = "think"
    tools: tuple[ToolSpec, ...] = ()


@dataclass(frozen=True, slots=True)
class Nested:
    """Run another program. Its output is that of its last step."""

    program: Program
    params: tuple[Param, ...]
    output: Hint


@dataclass(frozen=True, slots=True)
class Delegate:
    """Give an agent a task. Its output is the agent's report."""

    agent: Agent
    params: tuple[Param, ...]
    output: Hint


@dataclass(frozen=True, slots=True)
class FanOut:
    """Run the body for each element of the collection at `path` in the value called `over`."""

    body: Body
    over: str
    path: tuple[str, ...]
    written: str
    item: str
    element: Hint
    key: tuple[str, ...] | Function | None
    collect: bool
    output: Hint
    source: Source

    @property
    def again(self) -> str:
        """The name under which a `Repeat` hands the fan-out its own output."""
        return f"[{self.item}]"


@dataclass(frozen=True, slots=True)
class Ensemble:
    """Run the body `count` times and merge the variants, of which `needed` must succeed."""

    body: Body
    count: int
    needed: int
    merge: Function | Think | None
    output: Hint
    source: Source


@dataclass(frozen=True, slots=True)
class Repeat:
    """Run the body, then again with its output as `feeds`, until the condition holds."""

    body: Body
    feeds: str
    until: Function | None
    limit: int
    keep_last: bool
    output: Hint
    source: Source


@dataclass(frozen=True, slots=True)
class Guard:
    """Run the body if the condition holds, and give `None` otherwise."""

    body: Body
    condition: Function | None
    output: Hint
    source: Source


@dataclass(frozen=True, slots=True)
class Review:
    """Run the body, then pause for a person, unless a condition gives no payload."""

    body: Body
    condition: Function | None
    output: Hint
    source: Source


Core: TypeAlias = Script | Think | Nested | Delegate
Wrapper: TypeAlias = FanOut | Ensemble | Repeat | Guard | Review
Body: TypeAlias = Core | Wrapper

VARIANTS = "variants"
"""What a merge prompt calls the list that it merges."""


@dataclass(frozen=True, slots=True)
class Read:
    """A step's claim on a node's output, an input or a resource, which it will call `name`."""

    name: str
    origin: Origin
    key: str
    hint: Hint
    default: Any = NO_DEFAULT
    at: Source | None = None
    """Where an argument of a call is written. Its `key` says what it is."""


@dataclass(frozen=True, slots=True)
class Step:
    """One node of the graph, and one key of its state."""

    name: str
    body: Body
    reads: tuple[Read, ...]
    after: tuple[str, ...]
    """The steps that must end first: those that it reads, and any that it only follows."""
    effect: Effect
    source: Source
    names: Namespace
    """Local names that the step's postponed annotations may refer to."""
    cache: bool | None = None
    """What its node says of the cache. With `None`, the run decides."""

    @property
    def output(self) -> Hint:
        return self.body.output


@dataclass(frozen=True, slots=True)
class Input:
    """Something that a run is given: an input, or a resource of its context."""

    name: str
    hint: Hint
    required: bool
    source: Source
    names: Namespace
    default: Any = NO_DEFAULT
    explicit: bool = False
    """Marked `FromInput`, so an outer pipeline never feeds it the previous node's output."""
    whole: bool = False
    """Takes the run's whole input, unless that has a key of this name."""


@dataclass(frozen=True, slots=True)
class Program:
    """Steps in the order in which they were listed. A `flow` says when each of them runs."""

    name: str
    inputs: tuple[Input, ...]
    context: tuple[Input, ...]
    steps: tuple[Step, ...]
    source: Source
    flow: Flow | None = None
    state: Mapping[str, Hint] | None = None
    """For a program that is an agent: the fields that its one step takes and gives."""
    machine: Machine | None = None
    """For a program that is a state machine: when its steps run, and what they may write."""

    @property
    def outputs(self) -> Mapping[str, Hint]:
        """The type of each output. The last is that of the program itself."""
        if self.state is not None:
            return self.state
        if self.machine is not None:
            return self.machine.fields
        return self.flow.outputs if self.flow else {step.name: step.output for step in self.steps}


def flaw_in_name(name: object) -> str | None:
    if not isinstance(name, str) or not name.strip() or name == "<lambda>":
        return "a node has no name"
    if name in RESERVED:
        return f"LangGraph reserves the name `{name}`"
    if name.startswith(("__", "[")) or any(c in ".|:" or not c.isprintable() for c in name):
        return f"{name!r} cannot name a node: a name has no `.`, `|` or `:`, and no leading `__`"
    return None


def as_identifier(name: str) -> str:
    """What a parameter or a template calls the node with this name."""
    return name.replace("-", "_").replace(" ", "_")


def layers(body: Body) -> Iterator[Body]:
    """A body and those inside it, from the outside in."""
    while isinstance(body, Wrapper):
        yield body
        body = body.body
    yield body


def core_of(body: Body) -> Core:
    while isinstance(body, Wrapper):
        body = body.body
    return body


def with_context_of(program: Program, steps: Iterable[Step]) -> Program:
    """The program, asking only for the resources that these steps read."""
    read = {one.key for step in steps for one in step.reads if one.origin == "context"}
    return replace(program, context=tuple(one for one in program.context if one.name in read))


def reads_state(step: Step) -> bool:
    """Whether it has a review whose condition may read more than the step's own inputs."""
    return any(isinstance(layer, Review) and layer.condition for layer in layers(step.body))


def fan_out_in(body: Body) -> FanOut | None:
    """The outermost fan-out, which gives the body's output its shape."""
    return next((layer for layer in layers(body) if isinstance(layer, FanOut)), None)
