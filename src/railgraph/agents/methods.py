"""Reads the user's methods and functions: which of them are overridden, and what each takes."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, Literal

from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel

from railgraph.core import hints
from railgraph.core.drivers import awaited
from railgraph.core.errors import ConfigError
from railgraph.core.source import Source
from railgraph.engine.agents.code import invoke_code
from railgraph.ir.agents import Code
from railgraph.pipeline.scope import Scope

_Extra = Literal["config", "runtime"]
_EXTRAS: tuple[_Extra, ...] = ("config", "runtime")


def is_overridden(method: object) -> bool:
    return not (getattr(method, "__module__", None) or "").startswith("railgraph.agents.")


def code_in(scope: Scope, name: str, function: Any, at: Source, leading: int = 1) -> Code | None:
    try:
        return _code_of(name, function, leading)
    except ConfigError as error:
        problem, _, hint = str(error).partition("; ")
        at = Source.of_function(function) or at
        scope.report(at, "bad-signature", f"`{name}` of `{scope.node}` {problem}", f"{hint}.")
        return None


def _code_of(name: str, function: Any, leading: int = 1) -> Code:
    """It is called with `leading` arguments, of which the last is the state.

    Raises a `ConfigError` that goes on from its name, if it cannot be.
    """
    if isinstance(function, Runnable):
        later, is_graph = Code(name, function.ainvoke, True), isinstance(function, Pregel)
        return Code(name, function.invoke, False, on_a_loop=later, is_graph=is_graph)
    if not callable(function) or isinstance(function, type):
        raise ConfigError(f"is a `{type(function).__name__}`; give a function of the state")
    signature = hints.signature(function)
    try:
        bound = signature.bind_partial(*range(leading)).arguments
    except TypeError:
        wanted = "tool_call, state" if leading > 1 else "state"
        raise ConfigError(f"takes too few arguments; it is called with ({wanted})") from None
    rest = [
        one
        for one in signature.parameters.values()
        if one.name not in bound and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]
    takes: dict[str, _Extra] = {k: k for k in _EXTRAS if any(one.name == k for one in rest)}
    if unknown := [o.name for o in rest if o.name not in takes and o.default is o.empty]:
        # `computation_node(state, config)` may call its second parameter what it likes.
        if unknown != [rest[0].name] or "config" in takes:
            raise ConfigError(f"needs `{unknown[-1]}`; it may take `config` and `runtime`, no more")
        takes[unknown[0]] = "config"
    return Code(name, function, inspect.iscoroutinefunction(hints.innermost(function)), takes)


def called(function: Callable[..., Any], state: Any) -> Any:
    """For a method that calls another of the user's. It blocks."""
    return awaited(invoke_code(_code_of("", function), state))
