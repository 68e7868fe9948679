"""Which calls a router may make, and which of them need approval."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Protocol, TypeAlias, get_args

from railgraph.core.contracts import brief
from railgraph.core.drivers import awaited
from railgraph.core.errors import ConfigError
from railgraph.tools.declaring import ToolEffect

Action = Literal["allow", "ask", "deny"]


@dataclass(frozen=True, slots=True)
class ProposedCall:
    """What a rule and an approval function are shown. The arguments are a valid copy, as JSON."""

    tool: str
    endpoint: str
    effect: ToolEffect
    arguments: dict[str, Any]


Judge: TypeAlias = Callable[[ProposedCall], object]


class Target(Protocol):
    @property
    def tool(self) -> str: ...

    @property
    def endpoint(self) -> str: ...

    @property
    def effect(self) -> ToolEffect: ...


@dataclass(frozen=True, slots=True)
class Rule:
    """Allows, denies or asks about the calls that meet all its conditions. `*` is any text."""

    action: Action
    _: KW_ONLY
    tool: str = "*"
    endpoint: str = "*"
    effect: ToolEffect | None = None
    when: Judge | None = None

    def __post_init__(self) -> None:
        rules = {
            "action": (self.action in get_args(Action), '"allow", "ask" or "deny"'),
            "tool": (isinstance(self.tool, str), "a name"),
            "endpoint": (isinstance(self.endpoint, str), "a name"),
            "effect": (self.effect in (None, *get_args(ToolEffect)), "the name of an effect"),
            "when": (self.when is None or callable(self.when), "a function of the call"),
        }
        for name, (holds, rule) in rules.items():
            if not holds:
                got = brief(getattr(self, name))
                raise ConfigError(f"the `{name}` of a Rule must be {rule}, not {got}")


@dataclass(frozen=True, slots=True, kw_only=True)
class ExecutionPolicy:
    """Reads are allowed. A write needs `allow_writes` or a rule that allows it. A denial wins.

    A rule may also be a function of the call, which must return `True` for it to go on.
    """

    allow_writes: bool = False
    rules: Sequence[Rule | Judge] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.allow_writes, bool):
            raise ConfigError(f"allow_writes must be True or False, not {brief(self.allow_writes)}")
        rules = self.rules if isinstance(self.rules, list | tuple) else [None]
        if not all(isinstance(rule, Rule) or callable(rule) for rule in rules):
            raise ConfigError(
                f"rules must be a list of Rules and functions, not {brief(self.rules)}"
            )
        object.__setattr__(self, "rules", tuple(rules))


def covers(rule: Rule, target: Target) -> bool:
    """Whether the rule is about this endpoint. One about writes covers destructive ones too."""
    effects = (None, target.effect, "write" if target.effect == "destructive" else None)
    return (
        rule.effect in effects
        and bool(_pattern(rule.tool).fullmatch(target.tool))
        and bool(_pattern(rule.endpoint).fullmatch(target.endpoint))
    )


def rules_for(policy: ExecutionPolicy, action: Action, target: Target) -> list[Rule]:
    stated = (rule for rule in policy.rules if isinstance(rule, Rule) and rule.action == action)
    return [rule for rule in stated if covers(rule, target)]


def objection(policy: ExecutionPolicy, target: Target) -> str | None:
    """Why no call of this endpoint is allowed, whatever its arguments."""
    if rule := next((one for one in rules_for(policy, "deny", target) if one.when is None), None):
        return f"rule {policy.rules.index(rule) + 1} denies it"
    if _needs_a_rule(policy, target) and not rules_for(policy, "allow", target):
        return (
            f"its effect is {target.effect}, and only reads are allowed. Pass ExecutionPolicy("
            'allow_writes=True) or a Rule("allow", ...), or label the endpoint "read" if it is one'
        )
    return None


def verdict(policy: ExecutionPolicy, call: Callable[[], ProposedCall], target: Target) -> object:
    """`True`, or what the gate takes as a refusal. Each function gets a `call()` of its own."""
    if reason := objection(policy, target):
        return reason
    for rule in rules_for(policy, "deny", target):
        if _holds(rule, call):
            return f"rule {policy.rules.index(rule) + 1} denies it"
    grants = rules_for(policy, "allow", target)
    if _needs_a_rule(policy, target) and not any(_holds(rule, call) for rule in grants):
        return "no rule allows it with these arguments"
    for number, judge in enumerate(policy.rules, 1):
        if not isinstance(judge, Rule) and (said := awaited(judge(call()))) is not True:
            return said if said and isinstance(said, str) else f"rule {number} gave {brief(said)}"
    return True


def asks(policy: ExecutionPolicy, call: Callable[[], ProposedCall], target: Target) -> bool:
    return any(_holds(rule, call) for rule in rules_for(policy, "ask", target))


def _needs_a_rule(policy: ExecutionPolicy, target: Target) -> bool:
    return target.effect != "read" and not policy.allow_writes


def _holds(rule: Rule, call: Callable[[], ProposedCall]) -> bool:
    said = True if rule.when is None else awaited(rule.when(call()))
    if not isinstance(said, bool):  # a forgotten `return` must not lift a denial
        raise ConfigError(f"the `when` of a Rule must return True or False, not {brief(said)}")
    return said


@functools.lru_cache(maxsize=1024)
def _pattern(written: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, written.split("*"))), re.DOTALL)
