"""Reads a provider's message: its text, its usage, and whether it is a whole answer."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage

from railgraph.core.contracts import brief
from railgraph.core.errors import ProviderError, RefusalError, TruncationError
from railgraph.core.usage import Usage
from railgraph.core.values import as_text
from railgraph.models.meter import estimate
from railgraph.models.model import Model

# Not every integration fills in LangChain's normalised reason, so the providers' own are here too.
_REASON_KEYS = (
    *("normalized_finish_reason", "finish_reason"),
    *("stop_reason", "stopReason", "done_reason"),
)
_REFUSED = (
    *("refusal", "content_filter", "guardrail_intervened"),
    *("safety", "recitation", "prohibited_content", "blocklist", "spii"),
)
_CUT_OFF = (
    *("length", "max_tokens", "model_length", "incomplete", "pause_turn"),
    *("context_exceeded", "model_context_window_exceeded"),
)


def as_message(result: Any) -> AIMessage:
    """The message in what a chat model, or its `with_structured_output`, returned."""
    if isinstance(result, dict) and isinstance(raw := result.get("raw"), AIMessage):
        if text_of(raw) or result.get("parsed") is None:
            return raw
        return raw.model_copy(update={"content": as_text(result["parsed"])})
    if isinstance(result, AIMessage):
        return result
    if isinstance(result, BaseMessage):  # a stream that never named its role
        return AIMessage(result.content, response_metadata=result.response_metadata)
    return AIMessage("" if result is None else as_text(result))


def as_chunk(piece: Any) -> AIMessageChunk:
    """A piece of a stream. A model that cannot stream gives its whole message as the one piece."""
    if isinstance(piece, AIMessageChunk):
        return piece
    return AIMessageChunk(**as_message(piece).model_dump(exclude={"type"}))


def message_in(error: Exception) -> AIMessage | None:
    """The reply that a client raised an error about. It was paid for like any other."""
    if isinstance(error, ModelRefusalError):
        message = as_message(error.raw_message or str(error))
        metadata = {**message.response_metadata, "normalized_finish_reason": "refusal"}
        return message.model_copy(update={"response_metadata": metadata})
    reasons = {
        "LengthFinishReasonError": "length",
        "ContentFilterFinishReasonError": "content_filter",
    }
    if (reason := reasons.get(type(error).__name__)) is None:
        return None
    completion = getattr(error, "completion", None)
    text = completion.choices[0].message.content if completion else None
    message = AIMessage(text or "", response_metadata={"finish_reason": reason})
    if completion and (used := completion.usage):
        message.usage_metadata = {
            "input_tokens": used.prompt_tokens,
            "output_tokens": used.completion_tokens,
            "total_tokens": used.total_tokens,
        }
    return message


def text_of(message: AIMessage) -> str:
    """The answer in a message. Some providers give structured output as a call to a tool."""
    calls = [json.dumps(call["args"], default=str) for call in message.tool_calls]
    calls += [call["args"] or "" for call in message.invalid_tool_calls]
    return "\n".join(calls) if calls else str(message.text)


def is_counted(message: AIMessage) -> bool:
    return bool(
        (used := message.usage_metadata) and (used["input_tokens"] or used["output_tokens"])
    )


def usage_of(message: AIMessage, asked: Sequence[BaseMessage]) -> Usage:
    """What the provider reported, or else an estimate, so that a budget binds every model."""
    if (used := message.usage_metadata) and is_counted(message):
        return Usage(used["input_tokens"], used["output_tokens"], calls=1)
    return Usage(sum(estimate(m.text) for m in asked), estimate(text_of(message)), calls=1)


def cost_of(message: AIMessage, model: Model) -> float | None:
    """An estimate of the tokens is not priced."""
    if model.dialect == "local":
        return 0.0
    if (used := message.usage_metadata) and is_counted(message):
        return model.seller.cost_of(message.response_metadata.get("model_name"), used)
    return None


def check_finished(message: AIMessage, model: Model) -> None:
    """Raise unless the model answered, and to the end. A cut reply can still look valid."""
    metadata = message.response_metadata
    reasons = [str(metadata[key]).lower() for key in _REASON_KEYS if metadata.get(key)]
    # By prefix, because merging a stream joins a reason that was sent twice.
    refused = next((reason for reason in reasons if reason.startswith(_REFUSED)), "")
    if (said := _refusal(message)) or refused:
        refusal = model.redact(said or message.text or f"no reason was given ({refused})")
        raise RefusalError(f"`{model.name}` refused: {refusal}", refusal)
    if cut := next((reason for reason in reasons if reason.startswith(_CUT_OFF)), ""):
        ending = brief(model.redact(text_of(message))[-60:])
        raise TruncationError(
            f"the reply of `{model.name}` was cut off ({cut}) after {ending}; "
            "raise the model's `max_tokens`, or ask for less"
        )
    if "error" in reasons:
        raise ProviderError("the provider reported an error in the middle of its reply", 500)


def _refusal(message: AIMessage) -> str:
    blocks = [block for block in message.content if isinstance(block, dict)]
    details = message.response_metadata.get("stop_details")
    return str(
        message.additional_kwargs.get("refusal")
        or "".join(block.get("refusal") or "" for block in blocks)
        or (
            isinstance(details, dict)
            and details.get("type") == "refusal"
            and details.get("explanation")
        )
        or ""
    )
