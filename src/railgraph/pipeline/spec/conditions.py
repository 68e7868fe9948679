"""A spec's conditions: expressions whose names are looked up once the nodes are connected."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from jinja2 import nodes

from railgraph.core import hints
from railgraph.core.diagnostics import Diagnostic
from railgraph.core.hints import Namespace
from railgraph.core.names import near_misses
from railgraph.ir import paths
from railgraph.ir.prompts import Types, check_prompt
from railgraph.ir.steps import Prompt
from railgraph.pipeline.spec.advice import for_variable
from railgraph.pipeline.spec.places import Place
from railgraph.pipeline.spec.sandbox import Sandboxed


@dataclass(frozen=True, slots=True)
class Condition:
    """The function of an `If` or a `Loop`, or a part of an operator or of a tool's check."""

    text: str
    expression: Sandboxed
    place: Place
    owner: str
    is_loop: bool = False
    is_negated: bool = False
    keys: Mapping[str, str] | None = None
    """For each name in the expression, what the step calls that value."""
    role: str = "condition"

    @property
    def __name__(self) -> str:
        return f"not ({self.text})" if self.is_negated else self.text

    def __call__(self, subject: object) -> bool:
        if self.is_loop:
            return self.expression.holds(dict.fromkeys(self.expression.variables, subject))
        return self.expression.holds(self._values(subject)) != self.is_negated

    def value(self, state: object) -> object:
        return self.expression.value(self._values(state))

    def _values(self, state: object) -> dict[str, object]:
        keys = self.keys
        if keys is None:  # only what the state lists, and none of its class's attributes
            keys = {name: name for name in dir(state) if name in self.expression.variables}
        return {name: getattr(state, key) for name, key in keys.items() if hasattr(state, key)}

    def problems(
        self, types: Types, offered: Types, names: Namespace, only: str = ""
    ) -> list[Diagnostic]:
        """What the expression uses and `types` do not have. A hint chooses from `offered`.

        `only` says what it sees, if that is not the pipeline's nodes and inputs.
        """
        only = "`until` sees only the last output, as `output`." if self.is_loop else only
        unknown = [name for name in self.expression.variables if name not in types]
        found = []
        for name in unknown:
            hint = for_variable(name, offered, names, only=only)
            found.append(self._problem(f"uses `{name}`, which it cannot see", hint))
        types = {**types, **dict.fromkeys(unknown, Any)}
        prompt = Prompt(self.expression, self.place, "")
        for one in check_prompt(prompt, self.owner, types, names, set()):
            message = one.message.replace("the prompt of", f"the {self.role} of", 1)
            found.append(replace(one, code="bad-condition", message=message))
        return [*found, *self._never_equal(types, names)]

    def _never_equal(self, types: Types, names: Namespace) -> Iterator[Diagnostic]:
        """A choice that is compared with something that it cannot be."""
        for test in self.expression.tree.find_all(nodes.Compare):
            choices, operand = _choices_of(test.expr, types, names), test.ops[0]
            given: Any = operand.expr
            if operand.op in ("in", "notin") and isinstance(given, nodes.List | nodes.Tuple):
                values = given.items
            else:
                values = [given] if operand.op in ("eq", "ne") else []
            for value in values if choices else ():
                if isinstance(value, nodes.Const) and value.value not in (*choices, None):
                    hint = f"the choices are {', '.join(map(repr, choices[:20]))}."
                    yield self._problem(f"tests for {value.value!r}, which cannot occur", hint)

    def _problem(self, words: str, hint: str) -> Diagnostic:
        message = f"the {self.role} of `{self.owner}` {words}"
        return Diagnostic.at(self.place, "bad-condition", message, hint)


def _choices_of(value: nodes.Node, types: Types, names: Namespace) -> list[object]:
    """The values that a name or a field can have, if its type lists them."""
    path: list[str] = []
    while isinstance(value, nodes.Getattr):
        path.insert(0, value.attr)
        value = value.node
    if not isinstance(value, nodes.Name):
        return []
    try:
        members = hints.members(paths.follow(types.get(value.name, Any), path, names))
    except paths.PathError:
        return []
    members = [member for member in members if member is not hints.NoneType]
    if not all(hints.get_origin(member) is Literal for member in members):
        return []
    return [choice for member in members for choice in get_args(member)]


def names_a_function(text: str, values: set[str], functions: Mapping[str, object]) -> bool:
    """Whether a condition is a function's name, and not a value's or a slip for one."""
    if not text.isidentifier() or text in values or text.lower() in ("true", "false", "none"):
        return False
    return text in functions or not any(near_misses(text, values))
