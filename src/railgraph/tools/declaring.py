"""`Tool`: what a user says about a tool, apart from its code."""

from __future__ import annotations

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from railgraph.core.contracts import brief
from railgraph.core.source import Source

if TYPE_CHECKING:
    from railgraph.tools.specs import Terms, ToolSpec

CALLABLE_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
"""What providers allow as the name of a tool."""

ToolEffect = Literal["read", "write", "destructive"]
Check: TypeAlias = Callable[[dict[str, Any]], object]
"""Gets the arguments of a call, each of its type."""


class ToolSource(ABC):
    """Has more tools than a model can be shown, so it gives the model a search for them."""

    @abstractmethod
    def _search_tool(self, terms: Terms) -> ToolSpec: ...


class Tool:
    """A tool that a model may call: a function, a LangChain tool, a router, or the name of one.

    `budget` is the most calls in one run of a node. `config` goes to the tool, and the model never
    sees it. `approval` is `True`, or says of the arguments whether a person must approve the call.
    `policy` says of them whether the call is allowed. An `idempotent` write is made again after a
    crash, with the same `idempotency_key`. `timeout` is in seconds.
    """

    def __init__(
        self,
        name: str | Callable[..., object] | object,
        budget: int | None = None,
        config: Mapping[str, object] | None = None,
        *,
        effect: ToolEffect | None = None,
        approval: bool | str | Check = False,
        idempotent: bool = False,
        policy: str | Check | None = None,
        timeout: float | None = None,
    ) -> None:
        self.target = name
        self.name = name_of(name)
        self.budget = budget
        self.config = config
        self.effect = effect
        self.approval = approval
        self.idempotent = idempotent
        self.policy = policy
        self.timeout = timeout
        self._source = Source.of_frame(sys._getframe(1))

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"  # its config may hold a key


def name_of(target: object) -> str:
    if isinstance(target, str):
        return target
    if isinstance(target, ToolSource):
        return "search_tools"
    inner = getattr(target, "func", target)
    names = (getattr(target, "name", None), getattr(inner, "__name__", None))
    return next((name for name in names if isinstance(name, str)), type(target).__name__)


def flaws_in(tool: Tool) -> dict[str, str]:
    """Each option whose value cannot be used, with what it must be."""
    budget, timeout, config = tool.budget, tool.timeout, tool.config
    rules = {
        "budget": (budget is None or (type(budget) is int and budget >= 0), "a whole number"),
        "effect": (
            tool.effect in (None, *get_args(ToolEffect)),
            '"read", "write" or "destructive"',
        ),
        "approval": (
            isinstance(tool.approval, bool | str | None) or callable(tool.approval),
            "True, or a function of the arguments",
        ),
        "idempotent": (isinstance(tool.idempotent, bool), "True or False"),
        "timeout": (
            timeout is None or (type(timeout) in (int, float) and 0 < timeout <= 86_400),
            "a number of seconds, up to a day",
        ),
    }
    flaws = {
        name: f"it must be {rule}, not {brief(getattr(tool, name))}."
        for name, (holds, rule) in rules.items()
        if not holds
    }
    if config is not None and not (
        isinstance(config, Mapping) and all(isinstance(key, str) for key in config)
    ):
        flaws["config"] = "it must be a dict with names for keys."
    return flaws
