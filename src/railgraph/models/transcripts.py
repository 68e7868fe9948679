"""Keeps a conversation with tool calls valid for every provider, whatever the model wrote."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage

from railgraph.core.errors import OutputError
from railgraph.models.history import STATED_SIZE
from railgraph.tools.records import SERVED, Request, ToolCall

_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_CALL_BLOCKS = ("tool_use", "function_call", "tool_call", "tool_call_chunk", "invalid_tool_call")
_NEEDED_AGAIN = ("model_provider", "output_version", "model_name", "id", STATED_SIZE)
_RAW = ("tool_calls", "function_call", "parsed")


def settled(message: AIMessage, before: Sequence[BaseMessage]) -> dict[str, Any]:
    """The fields of a reply, in which each call has its own id and arguments that were whole."""
    taken = {one.tool_call_id for one in before if isinstance(one, ToolMessage)}
    spare = (f"call_{number:04}" for number in itertools.count(len(taken) + 1))
    valid, invalid, is_changed = [], [], False
    for given, name, arguments in _calls_in(message):
        fits = given and given not in taken and _ID.fullmatch(given)
        taken.add(own := given if fits else next(one for one in spare if one not in taken))
        is_changed |= own != given or not isinstance(arguments, dict) or name != _sendable(name)
        call = {"id": own, "name": name, "args": arguments}
        if isinstance(arguments, dict):
            valid.append(call)
        else:
            invalid.append(call | {"error": None})
    content = message.content
    if is_changed and isinstance(content, list):  # a client writes them again from `tool_calls`
        content = [b for b in content if isinstance(b, str) or b.get("type") not in _CALL_BLOCKS]
    about = message.response_metadata
    return {
        "content": content,
        "id": message.id,
        "tool_calls": valid,
        "invalid_tool_calls": invalid,
        "additional_kwargs": {k: v for k, v in message.additional_kwargs.items() if k not in _RAW},
        "response_metadata": {key: about[key] for key in _NEEDED_AGAIN if key in about},
    }


def requests_in(message: AIMessage) -> list[Request]:
    calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    return [Request(call["id"], call["name"], call["args"]) for call in calls]


def exchange(message: AIMessage, results: Sequence[ToolCall]) -> list[BaseMessage]:
    """The reply as it is sent back, and one result for each of its calls."""
    calls = [
        {
            "type": "tool_call",
            "id": one.id,
            "name": _sendable(one.name),
            "args": one.arguments if isinstance(one.arguments, dict) else {},
        }
        for one in requests_in(message)
    ]
    return [
        message.model_copy(update={"tool_calls": calls, "invalid_tool_calls": []}),
        *(
            ToolMessage(
                one.result,
                tool_call_id=one.id,
                name=_sendable(one.name),
                status="success" if one.status in SERVED else "error",
            )
            for one in results
        ),
    ]


def _sendable(name: str) -> str:
    return _NOT_IN_A_NAME.sub("_", name)[:64] or "unnamed"


def _calls_in(message: AIMessage) -> Iterator[tuple[Any, str, Any]]:
    if isinstance(message, AIMessageChunk) and message.tool_call_chunks:
        # LangChain reads `{"amount":12` as if it were whole.
        for chunk in message.tool_call_chunks:
            yield chunk["id"], chunk["name"] or "", _whole(chunk["args"] or "{}")
        return
    for call in message.tool_calls:
        is_json = _whole(text := json.dumps(call["args"], default=str)) != text
        yield call["id"], call["name"], call["args"] if is_json else text
    for broken in message.invalid_tool_calls:
        yield broken["id"], broken["name"] or "", str(broken["args"] or "")


def _whole(text: str) -> Any:
    """The object that the text is, or else the text."""
    try:
        found = json.loads(text, strict=False)
        json.dumps(found, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return text.encode(errors="backslashreplace").decode()
    return found if isinstance(found, dict) else text


def text_of(said: object) -> str:
    """Instructions, which may be given as a text, a message or a list of them."""
    if isinstance(said, list | tuple):
        return "\n\n".join(map(text_of, said))
    if not isinstance(said, str | BaseMessage):
        raise OutputError(f"instructions are a text or a message, not a `{type(said).__name__}`")
    return said if isinstance(said, str) else str(said.text)
