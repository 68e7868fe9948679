"""Puts steps, messages and values in a form that is the same for every run of the same work."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage

from railgraph.core.codec import readable
from railgraph.core.errors import node_of, show_path
from railgraph.core.spans import Span
from railgraph.runs.history import Step
from railgraph.testing.replays.recordings import Message, Wanted

Mask = Callable[[Any], Any]
"""Gives plain data without its secrets."""

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}
_RANDOM = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")


def around(step: Step | Span | None) -> Iterator[Step | Span]:
    """Itself, and then outward."""
    while step is not None:
        yield step
        step = step.parent


def address_of(step: Step | Span) -> str:
    """Its path, with the labels that tell a flow's calls of one node apart."""
    path = [*step.path]
    for call in (one for one in around(step) if "call" in one.facts):
        at = max(at for at, part in enumerate(call.path) if not part.startswith("["))
        path[at] = call.name.rpartition(".")[2]
    own = f":{step.name}" if step.kind in ("code", "loop") else ""
    return f"{show_path(tuple(path))}{own}"


def name_of(step: Step | Span) -> str:
    """What `recorded=` calls it."""
    return f"{node_of(step.path)}.{step.name}" if step.kind == "code" else node_of(step.path)


def in_order(address: str) -> list[Any]:
    """A key by which `[2]` comes before `[10]`."""
    parts = re.split(r"([0-9]+)", address)
    return [(len(part), part) if at % 2 else part for at, part in enumerate(parts)]


def message_of(plain: Mapping[str, Any]) -> Message:
    """Without ids, and without what a provider adds to a reply for its own use."""
    role, content = plain["role"], plain["content"]
    if role == "assistant":
        content = str(AIMessage(content).text)
    calls = (*plain.get("tool_calls", ()), *plain.get("invalid_tool_calls", ()))
    return Message(
        role=role,
        text=content if isinstance(content, str) else "",
        blocks=[] if isinstance(content, str) else content,
        calls=[Wanted(tool=one["name"], arguments=one["args"]) for one in calls],
        tool=plain.get("name") if role == "tool" else None,
    )


def masked(message: Message, mask: Mask) -> Message:
    calls = [Wanted(tool=one.tool, arguments=mask(one.arguments)) for one in message.calls]
    changes = {"text": mask(message.text), "blocks": mask(message.blocks), "calls": calls}
    return message.model_copy(update=changes)


def canonical(data: object) -> str:
    """Equal for equal JSON. Python's own `==` takes `true` for 1."""
    return json.dumps(data, sort_keys=True, default=vars)


def coded(text: str, ids: dict[str, str]) -> Any:
    """The codec's text as data. `ids` numbers the messages that were given random ones."""

    def settled(node: dict[str, Any]) -> dict[str, Any]:
        if _is_message(node) and _RANDOM.search(node.get("id") or ""):
            node["id"] = ids.setdefault(node["id"], f"message {len(ids) + 1}")
        return _sorted(node)

    return json.loads(text, object_hook=settled)


def shown(text: str) -> Any:
    """The codec's text as a person would write the value."""
    return _plain(readable(json.dumps(json.loads(text, object_hook=_sorted))))


def rewritten(data: Any, changes: Mapping[str, str]) -> Any:
    if isinstance(data, dict):
        return {rewritten(k, changes): rewritten(v, changes) for k, v in data.items()}
    if isinstance(data, list):
        return [rewritten(one, changes) for one in data]
    for old, new in changes.items() if isinstance(data, str) else ():
        data = data.replace(old, new)
    return data


def _sorted(node: dict[str, Any]) -> dict[str, Any]:
    """A set has another order in another process. What is shared must precede its references."""
    if node.get("$") in ("set", "frozenset") and '"$#"' not in json.dumps(node.get("v", node)):
        return node | {key: sorted(node[key], key=json.dumps) for key in "av" if key in node}
    return node


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_plain, value)]
    if not isinstance(value, dict):
        return value
    if _is_message(value):
        message = message_of(value | {"role": _ROLES.get(value["type"], value["type"])})
        return {"role": message.role} | message.model_dump(exclude_defaults=True)
    return {name: _plain(held) for name, held in value.items()}


def _is_message(fields: Mapping[str, Any]) -> bool:
    return fields.keys() >= {"content", "type", "additional_kwargs", "response_metadata"}
