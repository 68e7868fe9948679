"""Tool calls for a model whose chat template has none: a choice under constrained decoding."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCall, ToolMessage

from railgraph.models.schemas import record
from railgraph.tools.schemas import Schema

_ROLES = {"human": "user", "ai": "assistant", "system": "system"}
_ANSWER = "answer"


def schema_for(tools: Sequence[Schema], answer: Schema | None) -> Schema:
    """One call of one tool, or the answer."""
    definitions: Schema = {}

    def lifted(schema: Schema) -> Schema:
        prefix = f"{len(definitions)}_"
        text = json.dumps(schema).replace('"$ref": "#/$defs/', f'"$ref": "#/$defs/{prefix}')
        moved: Schema = json.loads(text)
        definitions.update({f"{prefix}{k}": v for k, v in moved.pop("$defs", {}).items()})
        return moved

    options = [
        record(tool={"const": one["name"]}, arguments=lifted(one["parameters"])) for one in tools
    ]
    options.append(record(**{_ANSWER: lifted(answer or {"type": "string"})}))
    return {"anyOf": options, "$defs": definitions}


def as_turns(messages: Sequence[BaseMessage], tools: Sequence[Schema]) -> list[dict[str, str]]:
    """Calls and results become part of the user's turn: a small model copies its own last one."""
    turns: list[dict[str, str]] = []
    calls = {call["id"]: call for call in _calls_in(messages)}
    for message in messages:
        if isinstance(message, ToolMessage) and turns:
            call = calls[message.tool_call_id]
            given = ", ".join(f"{key}={json.dumps(held)}" for key, held in call["args"].items())
            turns[-1]["content"] += f"\n\n{call['name']}({given}) returned: {message.text}"
        elif not getattr(message, "tool_calls", None):
            turns.append({"role": _ROLES.get(message.type, "user"), "content": message.text})
    if tools:
        listing = "\n".join(
            f"- {one['name']}({', '.join(one['parameters'].get('properties', ()))}): "
            f"{one.get('description', '')}"
            for one in tools
        )
        offer = (
            f"You can use these tools:\n{listing}\n"
            'To use one, reply {"tool": name, "arguments": {...}}. '
            f'Once you have its result, reply {{"{_ANSWER}": ...}}.'
        )
        if turns[0]["role"] == "system":
            offer = f"{turns.pop(0)['content']}\n\n{offer}"
        turns.insert(0, {"role": "system", "content": offer})
    return turns


def repeats(chosen: AIMessageChunk, messages: Sequence[BaseMessage]) -> bool:
    """Whether it is a call that was made already. Greedy decoding would then make it for ever."""
    made = [(call["name"], call["args"]) for call in _calls_in(messages)]
    return any((call["name"], call["args"]) in made for call in chosen.tool_calls)


def read(text: str, *, is_text: bool) -> AIMessageChunk:
    try:
        chosen: Any = json.loads(text)
    except ValueError:  # it was cut off, which the finish reason says
        return AIMessageChunk(content=text)
    if _ANSWER in chosen:
        return AIMessageChunk(content=chosen[_ANSWER] if is_text else json.dumps(chosen[_ANSWER]))
    call: Any = {"name": chosen["tool"], "args": json.dumps(chosen["arguments"]), "index": 0}
    return AIMessageChunk(content="", tool_call_chunks=[call | {"id": None}])


def _calls_in(messages: Sequence[BaseMessage]) -> list[ToolCall]:
    return [call for one in messages if isinstance(one, AIMessage) for call in one.tool_calls]
