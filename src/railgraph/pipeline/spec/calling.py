"""A tool's `approval` or `policy` in a spec: an expression over the arguments of a call."""

from __future__ import annotations

from dataclasses import dataclass

from railgraph.core.names import listed
from railgraph.ir.prompts import Types
from railgraph.pipeline.equipping import OpenCheck
from railgraph.pipeline.scope import Scope, SealedHome
from railgraph.pipeline.spec.conditions import Condition, names_a_function
from railgraph.tools.declaring import Check


@dataclass(frozen=True, slots=True)
class CallCheck(OpenCheck):
    condition: Condition

    def __call__(self, arguments: dict[str, object]) -> bool:
        return self.condition.expression.holds(arguments)

    def settled(self, arguments: Types, scope: Scope) -> str | Check:
        assert isinstance(scope.home, SealedHome)
        text = self.condition.text
        functions = {
            **scope.home.functions,
            **(scope.resources.functions if scope.resources else {}),
        }
        if names_a_function(text, set(arguments), functions):
            return text
        only = (
            f"it sees only the arguments that the model gives: {listed(arguments, 20) or 'none'}."
        )
        scope.problems.extend(self.condition.problems(arguments, arguments, scope.names, only))
        return self
