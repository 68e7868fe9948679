"""Finds the tools that a node or an agent lists, and checks them against its mode."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from railgraph.core import hints
from railgraph.core.errors import ConfigError
from railgraph.core.hints import Hint
from railgraph.core.names import listed, near_misses
from railgraph.core.secrets import secrets_in
from railgraph.core.source import Source
from railgraph.ir.steps import Param
from railgraph.pipeline.lending import SpecHome, check_idempotent, lent_config, unwrapped
from railgraph.pipeline.parts import Part
from railgraph.pipeline.scope import Scope
from railgraph.pipeline.signatures import read_signature
from railgraph.tools.declaring import CALLABLE_NAME, Check, Tool, ToolSource, flaws_in, name_of
from railgraph.tools.functions import function_tool
from railgraph.tools.langchain import is_langchain_tool, langchain_tool
from railgraph.tools.specs import Terms, ToolSpec

_PER_TOOL = ("config", "effect", "idempotent")


class OpenCheck(ABC):
    """A policy or an approval whose meaning depends on the arguments that its tool has."""

    @abstractmethod
    def __call__(self, arguments: dict[str, object]) -> bool: ...

    @abstractmethod
    def settled(self, arguments: Mapping[str, Hint], scope: Scope) -> str | Check:
        """The check, or the name of a function. Its problems go to the scope."""


def equip(
    scope: Scope, tools: Sequence[object], mode: str, source: Source
) -> tuple[tuple[ToolSpec, ...], list[Param]]:
    """The tools, and the resources that they take, each named `tool.resource`.

    `mode` is that of a node, or `"class"` for an agent class, which acts and has a state.
    """
    specs, names, resources = list[ToolSpec](), set(), []
    taken = frozenset(map(name_of, tools))
    for given in tools:
        tool = given if isinstance(given, Tool) else Tool(given)
        at = tool._source if tool is given else source.keyword("tools")
        lead = f"the tool `{tool.name}` of `{scope.node}`"
        if tool.name in names:
            scope.report(at, "bad-tool", f"{lead} is listed twice", "list it once, or rename one.")
        elif not CALLABLE_NAME.fullmatch(tool.name):
            hint = "providers allow up to 64 letters, digits, `_` and `-`."
            scope.report(at, "bad-tool", f"{lead} has a name that a model cannot call", hint)
        elif spec := _spec(scope, tool, mode, taken, at, lead):
            if spec.catalogue and any(one.catalogue for one in specs):
                hint = "add all the sources to one router."
                scope.report(at, "bad-tool", f"{lead} is its second router", hint)
            specs.append(_for_mode(scope, spec, mode, at))
            for one in spec.resources:
                resources.append(Param(f"{tool.name}.{one.name}", one.hint, at, one.default))
        names.add(tool.name)
    return tuple(specs), resources


def _for_mode(scope: Scope, spec: ToolSpec, mode: str, at: Source) -> ToolSpec:
    if mode == "agent" and spec.effect not in (None, "read"):
        hint = 'make it mode="act", or take the tool away.'
        scope.report(
            at,
            "agent-writes",
            f"`{scope.node}` is an agent node, which only reads, but the effect of `{spec.name}` "
            f"is {spec.effect}",
            hint,
        )
    return replace(spec, effect=spec.effect or ("read" if mode == "agent" else "write"))


def _spec(
    scope: Scope, tool: Tool, mode: str, taken: frozenset[str], at: Source, lead: str
) -> ToolSpec | None:
    """What the node says of a tool can add to what was said where it is provided, not undo it."""
    named = _provided(scope, tool.name, at) if isinstance(tool.target, str) else tool.target
    provided, target = unwrapped(named)
    said, is_lent = [tool, *provided], isinstance(scope.home, SpecHome)
    flaws = [(one, name, rule) for one in said for name, rule in flaws_in(one).items()]
    for one, name, rule in flaws:
        scope.report(one._source.keyword(name), "bad-tool", f"{lead} has a bad `{name}`", rule)
    if flaws or (target is None and isinstance(tool.target, str)):
        return None
    budget = min((one.budget for one in said if one.budget is not None), default=None)
    timeout = min((one.timeout for one in said if one.timeout), default=None)
    if isinstance(target, ToolSource):
        for one, name in ((one, name) for one in said for name in _PER_TOOL if getattr(one, name)):
            message = f"{lead} is a router, so it takes no `{name}`"
            hint = "say that of each tool as you add it to the router."
            scope.report(one._source.keyword(name), "bad-tool", message, hint)
        policies, approvals = (tuple(_checks(scope, said, k, {})) for k in ("policy", "approval"))
        terms = Terms(tool.name, taken, mode == "agent", policies, approvals, timeout)
        return replace(target._search_tool(terms), budget=budget)
    config = {key: value for one in provided for key, value in (one.config or {}).items()}
    try:
        target, own = _code(target), tool.config or {}
        if is_lent:
            check_idempotent(tool, provided)
        if is_lent and own:
            whole = _made(tool.name, target, config, scope, mode)
            arguments = _arguments(whole, target, scope, at)
            own = lent_config(own, provided, target, whole, arguments, scope.names)
        config = {**own, **config}
        spec = _made(tool.name, target, config, scope, mode)
    except ConfigError as error:
        problem, _, hint = str(error).partition("; ")
        scope.report(at, "bad-tool", f"{lead} {problem}", f"{hint or 'mend its signature'}.")
        return None
    effects = {spec.effect, *(one.effect for one in said)}
    is_listed_as_read = mode == "agent" and not any(o.approval or o.idempotent for o in provided)
    if is_lent and provided and not is_listed_as_read and not any(o.effect for o in provided):
        effects.add("write")  # as a read it would be repeated after a crash
    arguments = _arguments(spec, target, scope, at) if is_lent else {}
    return replace(
        spec,
        effect=next((e for e in ("destructive", "write", "read") if e in effects), None),
        budget=budget,
        policies=tuple(_checks(scope, said, "policy", arguments)),
        approvals=tuple(_checks(scope, said, "approval", arguments)),
        idempotent=any(one.idempotent for one in said),
        timeout=timeout,
        secrets=tuple(secrets_in(config)),
    )


def _code(target: object) -> Any:
    if isinstance(target, Part):
        if not target._is_function:
            raise ConfigError("is a node or a pipeline; list a function that runs it")
        target = vars(target)["fn"]
    if not callable(target) and not is_langchain_tool(target):
        raise ConfigError(f"is a `{type(target).__name__}`; give a function or a LangChain tool")
    return target


def _made(
    name: str, target: Any, config: Mapping[str, object], scope: Scope, mode: str
) -> ToolSpec:
    if is_langchain_tool(target):
        return langchain_tool(name, target, config, has_state=mode == "class")
    return function_tool(name, target, config, scope.names, has_state=mode == "class")


def _arguments(spec: ToolSpec, target: Any, scope: Scope, at: Source) -> dict[str, Hint]:
    """What a model gives in a call, with the types that are known."""
    if not is_langchain_tool(target):
        types = {one.name: one.hint for one in read_signature(target, at, scope.names, []).params}
    else:
        shape = target.tool_call_schema
        types = hints.fields(shape) if hints.is_record(shape) else {}
    return {name: types.get(name, Any) for name in spec.parameters.get("properties", ())}


def _provided(scope: Scope, name: str, at: Source) -> object:
    sealed = scope.home if isinstance(scope.home, SpecHome) else None
    if scope.resources is None:
        return sealed.lent(None).get(name) if sealed else None
    if sealed:
        known = sealed.lent(scope.resources)
    else:
        held = scope.home.module.items()
        known = {
            k: v
            for k, v in held
            if callable(v) or is_langchain_tool(v) or isinstance(v, ToolSource)
        }
        known = {**known, **scope.resources.functions, **scope.resources.tools}
    if name not in known:
        hint = f"pass it to compile(tools={{{name!r}: ...}})."
        if close := next(near_misses(name, known), None):
            hint = f"did you mean `{close}`?"
        elif sealed:
            hint = "a spec can name only the tools that are provided with it: "
            hint += f"{listed(known, 40) or 'none'}."
        elif scope.resources.tools:
            hint += f" The tools are {listed(scope.resources.tools)}."
        message = f"`{scope.node}` names the tool `{name}`, which was not found"
        scope.report(at, "missing-tool", message, hint)
    return known.get(name)


def _checks(
    scope: Scope, said: Sequence[Tool], option: str, arguments: Mapping[str, Hint]
) -> Iterator[Check]:
    for tool in said:
        given, at = getattr(tool, option), tool._source.keyword(option)
        if isinstance(given, OpenCheck):
            given = given.settled(arguments, scope)
        if given is True and option == "approval":
            yield lambda call: True
        elif given is None or (given is False and option == "approval"):
            continue
        elif function := scope.function(given, at, "missing-function", "bad-tool"):
            yield function.call
