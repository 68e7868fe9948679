"""Lets a tool read an agent's state and write it, and merges what the calls of a turn wrote."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from langgraph.config import get_config, get_stream_writer
from langgraph.prebuilt import ToolRuntime
from langgraph.runtime import get_runtime
from langgraph.types import Command, Overwrite

from railgraph.core.errors import ConfigError, OutputError, ToolError
from railgraph.engine.agents.fields import Fields, State, Writes, copy_of
from railgraph.tools.injecting import Injection, is_tool_message, result_in
from railgraph.tools.records import ToolCall
from railgraph.tools.specs import Invocation, Returned, ToolSpec


def with_state(tool: ToolSpec, fields: Fields, state: Callable[[], State]) -> ToolSpec:
    def filled(call: Invocation) -> Invocation:
        values = {name: _value(one, state(), call) for name, one in tool.injected.items()}
        return replace(call, injected={k: v for k, v in values.items() if v is not _UNSET})

    def read_command(given: object) -> Returned:
        writes: Writes = []
        for one in given if isinstance(given, list) else [given]:
            command = one if isinstance(one, Command) else Command(update={"messages": one})
            if command.goto or command.graph is not None or command.resume is not None:
                raise OutputError("its Command may have only `update`")
            writes += fields.writes_of(tool.name, command.update, state(), is_whole=False)
        lists = (value for name, value in writes if name == "messages")
        said = [one for each in lists for one in (each if isinstance(each, list) else [each])]
        if said[1:] or not all(map(is_tool_message, said)):
            raise OutputError("the `messages` of its Command must be one ToolMessage, its result")
        kept = [write for write in writes if write[0] != "messages"]
        return Returned(result_in(said[0]) if said else "Done.", None, writes=kept)

    bound = replace(tool, read_command=read_command)
    if not tool.injected:
        return bound
    awork = tool.ainvoke
    return replace(
        bound,
        invoke=lambda call: tool.invoke(filled(call)),
        ainvoke=awork and (lambda call: awork(filled(call))),
    )


_UNSET = object()


def _value(wanted: Injection, state: State, call: Invocation) -> object:
    if wanted.kind == "runtime":
        around = get_runtime()
        return ToolRuntime(
            copy_of(state), around.context, get_config(), get_stream_writer(), call.id, around.store
        )
    if (field := wanted.field) is None:
        return copy_of(state)
    if field in state:
        return copy_of({field: state[field]})[field]
    if wanted.is_required:
        raise ToolError(f"it needs the field `{field}` of the state, which has no value yet")
    return _UNSET


def merged(agent: str, fields: Fields, written: Iterable[tuple[ToolCall, Writes]]) -> Writes:
    """In the order of the calls. None of them saw what another wrote, so none may replace it."""
    together: Writes = []
    writers: dict[str, tuple[str, bool]] = {}
    for call, writes in written:
        who = f"{call.name}[{call.turn}.{call.index + 1}]"
        for name in dict.fromkeys(name for name, _ in writes):
            is_reduced = name in fields.reduced
            adds = is_reduced and not any(
                isinstance(value, Overwrite) for field, value in writes if field == name
            )
            if name in writers and not (adds and writers[name][1]):
                lead = f"`{writers[name][0]}` and `{who}` both wrote `{name}` in one turn"
                raise ConfigError(
                    f"{lead}, and one of them replaced it; give only what is added"
                    if is_reduced
                    else f"{lead}, and it has no reducer, so one value would be lost; declare it "
                    f"as `{name}: Annotated[..., reducer]` in the state of `{agent}`"
                )
            writers.setdefault(name, (who, adds))
        together += writes
    return together
