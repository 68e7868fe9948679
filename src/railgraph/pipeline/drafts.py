"""A node half way to the IR: what it does and what it wants, before anything is connected."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from railgraph.core.hints import Hint, Namespace
from railgraph.core.source import Source
from railgraph.ir.steps import Core, Effect, Param, Prompt, Think
from railgraph.pipeline.modifiers import Modifier
from railgraph.pipeline.parts import Part
from railgraph.pipeline.scope import Scope

How = Literal["name", "input", "context", "piped", "flow", "mention", "root", "own"]
"""How a want is met.

- `name`: by the node or the input called `target`.
- `input`, `context`: as `FromInput` and `FromContext` say.
- `piped`: by the previous node, or by the run's input.
- `flow`: as `name` where something has that name, and otherwise as `piped`.
- `mention`: as `name`, for a variable of a template, which the verifier reports if it is unmet.
- `root`: as `name`, for the start of a fan-out's path.
- `own`: by the node's own previous output alone.
"""


@dataclass(eq=False, slots=True)
class Want:
    param: Param
    target: str
    how: How
    is_item: bool = False
    is_fed: bool = False
    is_sent: bool = False
    """An argument of a call, which the model gets even if the prompt does not mention it."""
    is_named: bool = False
    """The previous output, which the prompt calls by the name of its node."""
    names: Namespace = field(default_factory=dict)
    """Local types of the nested pipeline that the want comes from."""


@dataclass(eq=False, slots=True)
class Draft:
    part: Part[Any]
    scope: Scope
    previous: str | None
    wants: list[Want] = field(default_factory=list)
    output: Hint = Any
    effect: Effect = "unknown"
    cache: bool | None = None
    build: Callable[[Sequence[Want]], Core] = field(init=False)
    model: object = None
    thinks: bool = False
    follows: bool = False
    """Runs after the previous node, even if it takes nothing from it."""
    is_open: bool = False
    """Its prompt or its function is not known yet, and so neither are all of its wants."""

    @property
    def name(self) -> str:
        return self.scope.node

    def has(self, kind: type[Modifier]) -> bool:
        return any(isinstance(modifier, kind) for modifier in self.part.modifiers)


def think_of(
    prompt: Prompt | None,
    model: object,
    wants: Sequence[Want],
    output: Hint,
    source: Source,
) -> Think:
    piped = next((want.param.name for want in wants if want.how == "piped"), "input")
    aliases = {} if piped == "input" else {"input": piped}
    mentioned = {aliases.get(name, name) for name in prompt.template.variables} if prompt else set()
    data = [want for want in wants if want.how != "context"]
    # Without its item or its last output, every call of a fan-out or a loop would be the same.
    everything = not any(want.param.name in mentioned for want in data)
    appended = tuple(
        want.param.name
        for want in data
        if want.param.name not in mentioned
        and (everything or want.is_item or want.is_fed or want.is_sent)
    )
    params = tuple(want.param for want in wants)
    return Think(prompt, model, params, output, source, appended, aliases)
