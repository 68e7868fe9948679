"""Reads an agent's schemas, and checks what passes between two states."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, NotRequired, Required, get_args

from pydantic import BaseModel
from typing_extensions import get_type_hints, is_typeddict

from railgraph.agents.base import BaseGraph
from railgraph.agents.state import BaseState, SubagentPolicy
from railgraph.core import hints
from railgraph.core.contracts import brief
from railgraph.core.hints import Hint, show
from railgraph.core.names import suggest
from railgraph.core.source import Source
from railgraph.ir.agents import Agent, has_reducer, without_reducer
from railgraph.ir.compat import fits
from railgraph.ir.steps import RESERVED, Input
from railgraph.pipeline.scope import Scope
from railgraph.tools.specs import ToolSpec

BUILT_IN: Mapping[str, Hint] = get_type_hints(BaseState, include_extras=True)


def fields_of(agent: BaseGraph, scope: Scope) -> dict[str, Hint]:
    """Those of `BaseState`, of its `state_schema`, and the arguments of its task."""
    at, schema, lead = agent._source.keyword("state_schema"), agent.state_schema, f"`{scope.node}`"
    declared: dict[str, Hint] = {}
    if not is_typeddict(schema):
        message = f"the state_schema of {lead} is no TypedDict: {brief(schema)}"
        scope.report(at, "bad-option", message, "subclass BaseState.")
    else:
        try:
            declared = get_type_hints(schema, localns=dict(scope.names), include_extras=True)
        except NameError as error:  # it might be a reducer, which must not be lost
            message = f"the state_schema of {lead} cannot be read: {error}"
            scope.report(at, "unknown-type", message, "define the name at the top of its module.")
    fields = dict(BUILT_IN)
    for name, hint in ((name, _unqualified(hint)) for name, hint in declared.items()):
        if name in RESERVED or name.startswith("__") or (name in BUILT_IN and _differs(name, hint)):
            message = f"the state of {lead} declares `{name}`, which railgraph uses itself"
            scope.report(at, "duplicate-name", message, "give the field another name.")
        else:
            fields.setdefault(name, hint)
    if hints.is_subclass(agent.args_schema, BaseModel):
        for name, hint in hints.fields(agent.args_schema).items():
            if name in BUILT_IN and not name.startswith("task"):
                message = f"{lead} has the argument `{name}`, which is a field of every state"
                scope.report(agent._source, "duplicate-name", message, "give it another name.")
            fields.setdefault(name, hint)
    return fields


def _unqualified(hint: Hint) -> Hint:
    meant = hints.unaliased(hint)  # which may have a reducer
    origin, arguments = hints.get_origin(meant), get_args(meant)
    if origin is Annotated:
        return Annotated[(_unqualified(arguments[0]), *arguments[1:])]
    return _unqualified(arguments[0]) if origin in (Required, NotRequired) else hint


def _differs(name: str, hint: Hint) -> bool:
    own = BUILT_IN[name]
    if name == "messages":
        return not has_reducer(hint) or get_args(hint)[-1] is not get_args(own)[-1]
    return has_reducer(hint) or not fits(own, hint)


def context_of(agent: BaseGraph, scope: Scope) -> Iterator[Input]:
    schema, at = agent.context_schema, agent._source.keyword("context_schema")
    yield Input("model", Any, False, at, {})
    if not (isinstance(schema, type) and hints.is_record(schema)):
        message = f"the context_schema of `{scope.node}` has no fields: {brief(schema)}"
        scope.report(at, "bad-option", message, "subclass BaseContext, with @dataclass.")
        return
    if is_typeddict(schema):
        needed = hints.required_keys(schema, scope.names)
    else:
        taken = hints.signature(schema).parameters.values()
        needed = {one.name for one in taken if one.default is one.empty}
    for name, hint in hints.fields(schema, scope.names).items():
        yield Input(name, hint, name in needed, at, scope.names)


def check_injected(
    tools: Iterable[ToolSpec], fields: Mapping[str, Hint], scope: Scope, at: Source
) -> None:
    for tool in tools:
        for name in (one.field for one in tool.injected.values()):
            if name is not None and name not in fields:
                message = f"the tool `{tool.name}` takes `{name}`, which is no field of "
                hint = suggest(name, fields, "the fields are")
                scope.report(at, "unknown-key", f"{message}`{scope.node}`'s state", hint)


def check_policy(
    policy: SubagentPolicy, child: Agent, parent: Mapping[str, Hint] | None, scope: Scope
) -> None:
    """With no `parent`, only against the child's own state."""
    for option in ("pass_down", "pass_up"):
        at = policy._source.keyword(option)
        lead = f"the policy of `{child.name}` passes"
        for name in getattr(policy, option):
            fields, whose = (
                (child.fields, "its") if parent is None else (parent, f"`{scope.node}`'s")
            )
            if name in BUILT_IN and name != "todos":
                if parent is None:
                    hint = "each agent has its own. Put what is to be shared in a field of yours."
                    scope.report(at, "bad-option", f"{lead} `{name}`, which is built in", hint)
            elif name not in fields and (parent is None or name in child.fields):
                own = [one for one in fields if one not in BUILT_IN]
                hint = suggest(name, own, "its fields are") if own else "give it a state_schema."
                message = f"{lead} `{name}`, which is no field of {whose} state"
                scope.report(at, "unknown-key", message, hint)
    if parent is not None:
        check_shared(policy.pass_down, policy.pass_up, child, parent, scope, policy._source)


def check_arguments(policy: SubagentPolicy, child: Agent, scope: Scope) -> None:
    for name in policy.pass_down:
        if name in getattr(child.args_schema, "model_fields", ()) and name not in BUILT_IN:
            message = f"`{child.name}` gets `{name}` both from a model and from its parent's state"
            hint = "take it out of the args_schema, or out of pass_down."
            scope.report(policy._source.keyword("pass_down"), "duplicate-name", message, hint)


def check_shared(
    down: tuple[str, ...],
    up: tuple[str, ...],
    child: Agent,
    parent: Mapping[str, Hint],
    scope: Scope,
    at: Source,
) -> None:
    for name in (
        name for name in dict.fromkeys([*down, *up]) if name in parent.keys() & child.fields
    ):
        above, below = without_reducer(parent[name]), without_reducer(child.fields[name])
        names = {**scope.names, **child.names}
        ways = [(above, below)] * (name in down) + [(below, above)] * (name in up)
        if not all(fits(given, wanted, names) for given, wanted in ways):
            message = (
                f"`{name}` is a `{show(above)}` in `{scope.node}`, "
                f"but a `{show(below)}` in `{child.name}`"
            )
            scope.report(at, "type-mismatch", message, "give it one type in both states.")
        elif len(ways) == 2 and has_reducer(parent[name]) and not has_reducer(child.fields[name]):
            message = (
                f"`{name}` has a reducer in `{scope.node}` but none in `{child.name}`, so what was "
                "passed down would be added again on its way up"
            )
            scope.report(at, "type-mismatch", message, "give it the reducer in both states.")
