"""A spec's conditions: expressions whose names are looked up once the nodes are connected."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from railgraph.core.diagnostics import Diagnostic
from railgraph.core.hints import Hint, Namespace
from railgraph.core.names import near_misses, suggest
from railgraph.core.templates import BUILT_IN_NAMES
from railgraph.ir.prompts import check_prompt
from railgraph.ir.steps import Prompt
from railgraph.pipeline.spec.places import Place
from railgraph.pipeline.spec.sandbox import Expression


@dataclass(frozen=True, slots=True)
class Condition:
    """The function of an `If` or a `Loop`."""

    text: str
    expression: Expression
    place: Place
    owner: str
    is_loop: bool = False
    is_negated: bool = False
    keys: Mapping[str, str] | None = None
    """For each name in the expression, what the step calls that value."""

    @property
    def __name__(self) -> str:
        return f"not ({self.text})" if self.is_negated else self.text

    def __call__(self, subject: object) -> bool:
        if self.is_loop:
            return self.expression.holds(dict.fromkeys(self.expression.variables, subject))
        values = vars(subject)
        if self.keys is not None:
            values = {name: values[key] for name, key in self.keys.items() if key in values}
        return self.expression.holds(values) != self.is_negated

    def problems(self, types: Mapping[str, Hint], names: Namespace) -> list[Diagnostic]:
        """The names and the fields that the expression uses and `types` do not have."""
        prompt = Prompt(self.expression, self.place, "")
        found = [self._own(one) for one in check_prompt(prompt, self.owner, types, names, set())]
        # A template's checker lets these pass, but the sandbox does not define them.
        for name in BUILT_IN_NAMES.intersection(self.expression.variables) - types.keys():
            message = f"the condition of `{self.owner}` uses `{name}`, which is no value"
            found.append(Diagnostic.at(self.place, "bad-condition", message, suggest(name, types)))
        return found

    def _own(self, found: Diagnostic) -> Diagnostic:
        message = found.message.replace("the prompt of", "the condition of", 1)
        message = message.replace("none of its inputs", "no value that it can see")
        hint = found.hint.replace("its inputs are", "it can see")
        if hint.startswith("the node takes no inputs"):
            hint = "declare it under the pipeline's `inputs`."
        return replace(found, code="bad-condition", message=message, hint=hint)


def names_a_function(text: str, values: set[str], functions: Mapping[str, object]) -> bool:
    """Whether a condition is a function's name, and not a value's or a slip for one."""
    if not text.isidentifier() or text in values or text.lower() in ("true", "false", "none"):
        return False
    return text in functions or not any(near_misses(text, values))
