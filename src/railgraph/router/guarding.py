"""Joins an endpoint with a router's policy, approval and drift check, for the gate to enforce."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

from railgraph.core.values import isolated
from railgraph.router.plain import as_data
from railgraph.router.policy import (
    ExecutionPolicy,
    Judge,
    ProposedCall,
    Rule,
    asks,
    covers,
    rules_for,
    verdict,
)
from railgraph.router.registry import Entry, Registry, change_since
from railgraph.tools.specs import Arguments, ToolSpec


class Guard:
    def __init__(self, registry: Registry, policy: ExecutionPolicy, approve: Judge | None) -> None:
        self.registry, self.policy, self.approve = registry, policy, approve
        self._unmet = [
            (number, rule)
            for number, rule in enumerate(policy.rules, 1)
            if isinstance(rule, Rule) and rule.action != "allow"
            if (rule.tool, rule.endpoint) != ("*", "*")
        ]

    def spec(self, entry: Entry, fingerprint: str) -> ToolSpec:
        """`fingerprint` is the one that the endpoint had when it was chosen."""
        policy, approve = self.policy, self.approve
        self._warn_of_idle_rules()

        def proposal(arguments: Arguments) -> Callable[[], ProposedCall]:
            return lambda: ProposedCall(*entry.key, entry.effect, _as_planned(arguments))

        def needs_approval(arguments: Arguments) -> bool:
            is_write = approve is not None and entry.effect != "read"
            return is_write or asks(policy, proposal(arguments), entry)

        def drift() -> str | None:
            return (
                change_since(fingerprint, entry)
                or change_since(fingerprint, self.registry.get(entry.key))
                or (entry.spec.drift() if entry.spec.drift else None)
            )

        may_ask = approve is not None or bool(rules_for(policy, "ask", entry))
        return replace(
            entry.spec,
            effect=entry.effect,
            policies=(lambda arguments: verdict(policy, proposal(arguments), entry),),
            approvals=(needs_approval,) if may_ask else (),
            approver=approve and (lambda arguments: approve(proposal(arguments)())),
            drift=drift,
        )

    def _warn_of_idle_rules(self) -> None:
        """A misspelt name in a rule would silently let through what it was meant to stop."""
        unmet, self._unmet = self._unmet, []
        for number, rule in unmet:
            if not any(covers(replace(rule, effect=None), one) for one in self.registry.entries()):
                warnings.warn(
                    f"rule {number} of the policy matches no endpoint: tool={rule.tool!r}, "
                    f"endpoint={rule.endpoint!r}",
                    stacklevel=2,
                )


def _as_planned(parsed: Arguments) -> Arguments:
    """A rule that compares with "prod" would miss an enum's member. An amount stays a number."""
    copied: Arguments = isolated(parsed)
    return {name: one if isinstance(one, Decimal) else as_data(one) for name, one in copied.items()}
