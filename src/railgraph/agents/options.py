"""Checks an agent's options: that each has a value it can have, and that none goes unused."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import BaseModel

from railgraph.agents.base import BaseGraph, SimpleGraph
from railgraph.agents.methods import is_overridden
from railgraph.agents.react import ReactGraph
from railgraph.agents.state import SubagentPolicy
from railgraph.agents.todo import TodoGraph
from railgraph.core import hints
from railgraph.core.contracts import brief
from railgraph.core.names import near_misses
from railgraph.ir.steps import flaw_in_name
from railgraph.pipeline.scope import Scope
from railgraph.tools.declaring import CALLABLE_NAME

if TYPE_CHECKING:
    from railgraph.agents.blueprints import Blueprint

_KNOWN = {*dir(TodoGraph), *dir(SimpleGraph)}
_DISTINCT = sorted(name for name in _KNOWN if "_" in name[1:] and not name.startswith("_"))
"""No attribute of the user's own is nearly one of these by chance."""


def check_options(blueprint: Blueprint, scope: Scope) -> None:
    options, at = blueprint.options, blueprint._source
    name, lead = options.name, f"`{scope.node}`"
    if flaw_in_name(name) or not CALLABLE_NAME.fullmatch(name):
        hint = "a model calls it by its name: use up to 64 letters, digits, `_` and `-`."
        scope.report(at.keyword("name"), "bad-name", f"{name!r} cannot name an agent", hint)
    counts = ("max_iterations", "max_history_tokens") if isinstance(options, ReactGraph) else ()
    rules = {
        "description": (isinstance(options.description, str), "a text"),
        "args_schema": (hints.is_subclass(options.args_schema, BaseModel), "a pydantic model"),
        "subagent_policy": (
            isinstance(options.subagent_policy, SubagentPolicy | None),
            "a SubagentPolicy",
        ),
    }
    for option in {*counts, *["max_iterations"] * (options.max_iterations is not None)}:
        value = getattr(options, option)
        is_unset = value is None and option == "max_iterations"
        rules[option] = (is_unset or (type(value) is int and value >= 1), "1 or more")
    for option, (holds, rule) in rules.items():
        if not holds:
            message = f"{lead} has `{option}={brief(getattr(options, option))}`"
            scope.report(at.keyword(option), "bad-option", message, f"it must be {rule}.")
    _check_attributes(options, scope)
    if isinstance(options, SimpleGraph) and not is_overridden(options.computation_node):
        scope.report(at, "empty-body", f"{lead} has no `computation_node`", "write that method.")
    stages = (*blueprint.topology.front, *blueprint.topology.back)
    is_talking = blueprint.topology.is_talking
    unused = [] if is_talking else [*blueprint.children, *stages]
    if unused or (isinstance(options, ReactGraph) and blueprint.tools and not is_talking):
        message = f"{lead} is given tools, children or stages, which its topology never uses"
        hint = "derive it from ReactGraph and call super().build_topology(), or use add_node."
        scope.report(at, "bad-option", message, hint)


def _check_attributes(agent: BaseGraph, scope: Scope) -> None:
    for name in (name for name in dir(agent) if name not in _KNOWN and name[0] != "_"):
        near = (one for one in near_misses(name, _DISTINCT) if abs(len(one) - len(name)) < 2)
        if meant := next(near, None):
            message = f"`{scope.node}` has `{name}`, which railgraph would not use"
            hint = f"did you mean `{meant}`? If it is your own, begin its name with `_`."
            scope.report(agent._source, "bad-option", message, hint)
    if hasattr(agent, "todo_check") and not isinstance(agent, TodoGraph):
        message = f"`{scope.node}` has a `todo_check`, which nothing would call"
        scope.report(agent._source, "bad-option", message, "derive it from TodoGraph.")
