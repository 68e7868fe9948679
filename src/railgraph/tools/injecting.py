"""Knows LangGraph's ways for a tool to read and write a state, without importing LangGraph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from railgraph.core import hints
from railgraph.core.errors import ConfigError
from railgraph.core.hints import Hint


@dataclass(frozen=True, slots=True)
class Injection:
    """A parameter that no model fills. With a `field`, it gets only that much of the state."""

    kind: Literal["state", "runtime", "call_id", "default"]
    field: str | None = None
    is_required: bool = True


def injection_of(
    name: str, hint: Hint, notes: Iterable[object] = (), *, is_required: bool, has_state: bool
) -> Injection | None:
    """Raises a `ConfigError` that goes on from the tool's name, if nothing could fill it."""
    if hints.get_origin(hint) is Annotated:
        hint, *notes = get_args(hint)
    for note in (*notes, hints.get_origin(hint) or hint):
        if _is(note, "InjectedToolCallId"):
            return Injection("call_id")
        if has_state and _is(note, "InjectedState"):
            return Injection("state", getattr(note, "field", None), is_required)
        if has_state and _is(note, "ToolRuntime"):
            return Injection("runtime")
        if _is(note, "InjectedState") or _is(note, "ToolRuntime"):
            raise ConfigError(
                f"needs `{name}` injected, as only a tool of an agent class can; give the value "
                "in `config`"
            )
        if _is(note, "InjectedStore") or (is_required and _is(note, "InjectedToolArg")):
            raise ConfigError(f"needs `{name}` injected; give the value in `config`")
        if _is(note, "InjectedToolArg"):
            return Injection("default")
    return None


def of_state(injected: Mapping[str, Injection]) -> dict[str, Injection]:
    """Those that only an agent can fill."""
    return {name: one for name, one in injected.items() if one.kind in ("state", "runtime")}


def is_command(value: object) -> bool:
    return _is(type(value), "Command")


def _is(given: object, name: str) -> bool:
    bases = (given if isinstance(given, type) else type(given)).__mro__
    return any(
        one.__name__ == name and one.__module__.startswith(("langgraph", "langchain"))
        for one in bases
    )
