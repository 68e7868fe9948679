"""Tool calls for a model whose chat template has none: a choice under constrained decoding."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage

from railgraph.models.schemas import Schema, record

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
    turns = [{"role": _ROLES.get(one.type, "user"), "content": _text(one)} for one in messages]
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


def read(text: str, *, is_text: bool) -> AIMessageChunk:
    try:
        chosen: Any = json.loads(text)
    except ValueError:  # it was cut off, which the finish reason says
        return AIMessageChunk(content=text)
    if _ANSWER in chosen:
        return AIMessageChunk(content=chosen[_ANSWER] if is_text else json.dumps(chosen[_ANSWER]))
    call: Any = {"name": chosen["tool"], "args": json.dumps(chosen["arguments"]), "index": 0}
    return AIMessageChunk(content="", tool_call_chunks=[call | {"id": None}])


def _text(message: BaseMessage) -> str:
    if isinstance(message, ToolMessage):
        return f"The result of {message.name} is: {message.text}"
    calls = message.tool_calls if isinstance(message, AIMessage) else ()
    written = (json.dumps({"tool": one["name"], "arguments": one["args"]}) for one in calls)
    return "\n".join(filter(None, [message.text, *written]))
