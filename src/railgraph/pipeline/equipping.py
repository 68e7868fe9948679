"""Finds the tools that a node lists, and checks them against its mode."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from railgraph.core.errors import ConfigError
from railgraph.core.names import listed, near_misses
from railgraph.core.secrets import secrets_in
from railgraph.core.source import Source
from railgraph.ir.steps import Param
from railgraph.pipeline.drafts import Draft, Want
from railgraph.pipeline.nodes import Node
from railgraph.pipeline.parts import Part
from railgraph.pipeline.scope import Scope, SealedHome
from railgraph.tools.declaring import Check, Tool, flaws_in
from railgraph.tools.functions import function_tool
from railgraph.tools.langchain import is_langchain_tool, langchain_tool
from railgraph.tools.specs import ToolSpec

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


def equip(draft: Draft, node: Node[Any]) -> tuple[ToolSpec, ...]:
    """The node's tools. The resources that they take become wants of the draft."""
    scope, specs, names = draft.scope, [], set()
    for given in node.tools if isinstance(node.tools, list | tuple) else ():
        tool = given if isinstance(given, Tool) else Tool(given)
        at = tool._source if tool is given else node._source.keyword("tools")
        lead = f"the tool `{tool.name}` of `{scope.node}`"
        if tool.name in names:
            scope.report(at, "bad-tool", f"{lead} is listed twice", "list it once, or rename one.")
        elif not _NAME.fullmatch(tool.name):
            hint = "providers allow up to 64 letters, digits, `_` and `-`."
            scope.report(at, "bad-tool", f"{lead} has a name that a model cannot call", hint)
        elif spec := _spec(scope, tool, at, lead):
            specs.append(_for_mode(scope, spec, node.mode, at))
            for one in spec.resources:
                param = Param(f"{tool.name}.{one.name}", one.hint, at, one.default)
                draft.wants.append(Want(param, one.name, "context"))
        names.add(tool.name)
    return tuple(specs)


def _for_mode(scope: Scope, spec: ToolSpec, mode: str, at: Source) -> ToolSpec:
    if mode == "agent" and spec.effect not in (None, "read"):
        scope.report(
            at,
            "agent-writes",
            f"`{scope.node}` is an agent node, which only reads, but the effect of `{spec.name}` "
            f"is {spec.effect}",
            'make it mode="act", or take the tool away.',
        )
    return replace(spec, effect=spec.effect or ("read" if mode == "agent" else "write"))


def _spec(scope: Scope, tool: Tool, at: Source, lead: str) -> ToolSpec | None:
    """What the node says of a tool can add to what was said where it is provided, not undo it."""
    target = _provided(scope, tool.name, at) if isinstance(tool.target, str) else tool.target
    said = [tool]
    while isinstance(target, Tool):
        said.append(target)
        target = target.target
    flaws = [(one, name, rule) for one in said for name, rule in flaws_in(one).items()]
    for one, name, rule in flaws:
        scope.report(one._source.keyword(name), "bad-tool", f"{lead} has a bad `{name}`", rule)
    if flaws or (target is None and isinstance(tool.target, str)):
        return None
    config = {key: value for one in said for key, value in (one.config or {}).items()}
    try:
        spec = _made(tool.name, target, config, scope)
    except ConfigError as error:
        problem, _, hint = str(error).partition("; ")
        scope.report(at, "bad-tool", f"{lead} {problem}", f"{hint or 'mend its signature'}.")
        return None
    effects = {spec.effect, *(one.effect for one in said)}
    return replace(
        spec,
        effect=next((e for e in ("destructive", "write", "read") if e in effects), None),
        budget=min((one.budget for one in said if one.budget is not None), default=None),
        policies=tuple(_checks(scope, said, "policy")),
        approvals=tuple(_checks(scope, said, "approval")),
        idempotent=any(one.idempotent for one in said),
        timeout=min((one.timeout for one in said if one.timeout), default=None),
        secrets=tuple(secrets_in(config)),
    )


def _made(name: str, target: Any, config: Mapping[str, object], scope: Scope) -> ToolSpec:
    if is_langchain_tool(target):
        return langchain_tool(name, target, config)
    if isinstance(target, Part):
        if not target._is_function:
            raise ConfigError("is a node or a pipeline; list a function that runs it")
        target = vars(target)["fn"]
    if not callable(target):
        raise ConfigError(f"is a `{type(target).__name__}`; give a function or a LangChain tool")
    return function_tool(name, target, config, scope.names)


def _provided(scope: Scope, name: str, at: Source) -> object:
    if scope.resources is None:
        return None
    if isinstance(scope.home, SealedHome):
        known: Mapping[str, object] = {**scope.home.functions, **scope.resources.tools}
    else:
        held = scope.home.module.items()
        known = {k: v for k, v in held if callable(v) or is_langchain_tool(v)}
        known = {**known, **scope.resources.functions, **scope.resources.tools}
    if name not in known:
        hint = f"pass it to compile(tools={{{name!r}: ...}})."
        if close := next(near_misses(name, known), None):
            hint = f"did you mean `{close}`?"
        elif scope.resources.tools:
            hint += f" The tools are {listed(scope.resources.tools)}."
        message = f"`{scope.node}` names the tool `{name}`, which was not found"
        scope.report(at, "missing-tool", message, hint)
    return known.get(name)


def _checks(scope: Scope, said: Sequence[Tool], option: str) -> Iterator[Check]:
    for tool in said:
        given, at = getattr(tool, option), tool._source.keyword(option)
        if given is True and option == "approval":
            yield lambda arguments: True
        elif given is None or (given is False and option == "approval"):
            continue
        elif function := scope.function(given, at, "missing-function", "bad-tool"):
            yield function.call
