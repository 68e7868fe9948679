"""Knows LangGraph's ways for a tool to read and write a state, without importing LangGraph."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args

from railgraph.core import hints
from railgraph.core.errors import ConfigError, OutputError
from railgraph.core.hints import Hint


@dataclass(frozen=True, slots=True)
class Injection:
    """A parameter that no model fills. With a `field`, it gets only that much of the state."""

    kind: Literal["state", "runtime", "call_id", "default"]
    field: str | None = None
    is_required: bool = True


def injection_of(name: str, hint: Hint, *, is_required: bool, has_state: bool) -> Injection | None:
    """Raises a `ConfigError` that goes on from the tool's name, if nothing could fill it."""
    for note in _notes_in(hint):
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


def _notes_in(hint: Hint) -> Iterator[object]:
    origin = hints.get_origin(hint := hints.unaliased(hint))
    if origin is Annotated:
        yield from (*get_args(hint)[1:], *_notes_in(get_args(hint)[0]))
    elif origin in (Union, UnionType):
        yield from (note for one in get_args(hint) for note in _notes_in(one))
    else:
        yield origin or hint


def of_state(injected: Mapping[str, Injection]) -> dict[str, Injection]:
    """Those that only an agent can fill."""
    return {name: one for name, one in injected.items() if one.kind in ("state", "runtime")}


def is_command(value: object) -> bool:
    """Or a list with one in it."""
    return any(_is(type(one), "Command") for one in (value if isinstance(value, list) else [value]))


def is_tool_message(value: object) -> bool:
    return _is(type(value), "ToolMessage")


def result_in(message: Any) -> Any:
    if message.status == "error":
        raise OutputError(message.text)
    return message.text or message.content


def _is(given: object, name: str) -> bool:
    bases = (given if isinstance(given, type) else type(given)).__mro__
    return any(
        one.__name__ == name and one.__module__.startswith(("langgraph", "langchain"))
        for one in bases
    )
