"""One step in full: what it was given, what it gave, and what happened on the way."""

from __future__ import annotations

from typing import Any

from railgraph.core.journaling import ABSENT
from railgraph.inspector.desk import Desk
from railgraph.inspector.showing import Json, Values, clipped
from railgraph.inspector.traces import Trace, around
from railgraph.runs.database import Database
from railgraph.runs.history import Content, Step, read_content

_MOST_MESSAGES, _MOST_INSIDE = 200, 30
_FACTS = {
    "provider": "Provider",
    "response_model": "Answered by",
    "finish_reason": "Finish reason",
    "cache_read_tokens": "Read from the prompt cache",
    "cache_write_tokens": "Written to the prompt cache",
    "response_id": "Response",
    "effect": "Effect",
    "answer": "A person",
    "turn": "Turn",
}


def step_of(desk: Desk, trace: Trace, step: Step, values: Values, now: float) -> Json:
    db = desk.db
    content, facts = read_content(db, trace.record.id, step), step.facts
    output, taker = output_of(step, content), desk.taker_for(trace.record, step)
    said = [
        [label, clipped(str(facts[name]), 200)] for name, label in _FACTS.items() if facts.get(name)
    ]
    said += [[name, clipped(str(held), 200)] for name, held in facts.get("settings", {}).items()]
    said += [["Tokens", "estimated, since the provider counted none"]] * ("estimated" in facts)
    same = trace.boxes.get(step.key, [])
    return trace.brief(step, now) | {
        "key": step.key,
        "place": step.shown,
        "asks": facts.get("asked", []) if step.kind == "tool" else None,
        "start": step.start,
        "around": [trace.brief(one, now) for one in around(step) if one.parent][::-1],
        "inside": [trace.brief(one, now) for one in step.children[:_MOST_INSIDE]],
        "children": len(step.children),
        "visits": _visits(step, same) if step in same and len(same) > 1 else None,
        "facts": said,
        "errors": [
            {"time": one.start, "text": values.one(one.error), "is_last": one is step.spells[-1]}
            for one in step.spells[-_MOST_INSIDE:]
            if one.error
        ],
        "retries": [one | {"error": clipped(one["error"])} for one in facts.get("retries", ())],
        "problem": clipped(facts.get("problem", "")),
        "inputs": values.named(content.inputs),
        "output": None if output is ABSENT or step.kind == "model" else values.one(output),
        "call": _call(content, values) if step.kind == "model" else None,
        "edit": taker and _edit(db, trace, taker, output if taker is step else None, values),
    }


def output_of(step: Step, content: Content) -> Any:
    """Less what differs between two calls that did the same, such as their ids."""
    if content.output is ABSENT or step.kind not in ("tool", "model"):
        return content.output
    return content.output["result"] if step.kind == "tool" else _said(content.output)


def prompt_of(content: Content) -> list[Json]:
    return [{"role": one["role"], **_said(one)} for one in content.messages]


def _said(message: Json) -> Json:
    asked = (*message.get("tool_calls", ()), *message.get("invalid_tool_calls", ()))
    calls = [{"name": one["name"], "arguments": one["args"]} for one in asked]
    content = message["content"]
    if isinstance(content, list):  # a provider may repeat its calls among the blocks
        blocks = [one for one in content if not _is_block(one, "tool_use", "function_call")]
        is_text = all(_is_block(one, "text") for one in blocks)
        content = "\n".join(one["text"] for one in blocks) if is_text else blocks
    content = content or message.get("additional_kwargs", {}).get("refusal") or ""
    return {"content": content} | ({"calls": calls} if calls else {})


def _is_block(block: object, *kinds: str) -> bool:
    return isinstance(block, dict) and block.get("type") in kinds


def _call(content: Content, values: Values) -> Json:
    def message(one: Json, role: str) -> Json:
        said = _said(one)
        calls = [c | {"arguments": values.one(c["arguments"])} for c in said.get("calls", ())]
        text = values.one(said["content"]) if said["content"] or not calls else None
        return {"role": role, "name": one.get("name"), "content": text, "calls": calls}

    sent, reply = content.messages, content.output
    left_out = max(len(sent) - _MOST_MESSAGES, 0)
    exact = {
        "Tools offered": content.tools,
        "Schema": content.schema,
        "The messages as JSON": sent,
        "The reply as JSON": None if reply is ABSENT else reply,
    }
    return {
        "messages": [message(one, one["role"]) for one in sent[left_out:]],
        "left_out": left_out,
        "reply": None if reply is ABSENT else message(reply, "assistant"),
        "exact": values.named({name: held for name, held in exact.items() if held}),
    }


def _visits(step: Step, same: list[Step]) -> Json:
    place = same.index(step)
    before, after = same[place - 1], same[(place + 1) % len(same)]
    return {"place": place + 1, "count": len(same), "before": before.id, "after": after.id}


def _edit(db: Database, trace: Trace, taker: Step, output: Any, values: Values) -> Json:
    """The step that takes a fork's value, and the value that it had."""
    if output is None:
        output = output_of(taker, read_content(db, trace.record.id, taker))
    blank = "" if taker.kind == "tool" else None
    value = values.one(blank if output is ABSENT else output)
    return {"address": trace.addresses[taker], "value": value}
