"""What a model call's span says of its request and its reply."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from railgraph.core.errors import RailgraphError
from railgraph.core.spans import Span
from railgraph.models import replies
from railgraph.models.model import Model, Request
from railgraph.models.prices import cached_tokens

_ROLES = {"human": "user", "ai": "assistant"}


def facts_of(model: Model, request: Request) -> dict[str, Any]:
    seller = model.seller
    facts: dict[str, Any] = {"provider": seller.provider, "model": seller.model}
    facts["output_type"] = "text" if request.form.sent is None else "json"
    facts["dialect"] = model.dialect
    if request.instructions:
        facts["prompted"] = True
    if seller.settings:
        facts["settings"] = seller.settings
    if seller.address and (url := urlsplit(seller.address)).hostname:
        facts["server"] = url.hostname, url.port or (443 if url.scheme == "https" else 80)
    return facts


@contextlib.contextmanager
def failing(span: Span | None) -> Iterator[None]:
    """Note what a handler could tell of the call's error, apart from its message."""
    try:
        yield
    except RailgraphError as error:
        if span is not None:
            known = {name: getattr(error, name, None) for name in ("status", "refusal", "limit")}
            span.note(raised={"type": type(error).__name__} | {k: v for k, v in known.items() if v})
        raise


def prompt_of(request: Request, messages: Sequence[BaseMessage]) -> tuple[Any, Any, Any]:
    """The messages, the tools, and a schema that is sent beside them."""
    schema = None if request.instructions else request.form.sent
    return [*map(plain, messages)], request.tools, schema


def plain(message: BaseMessage) -> dict[str, Any]:
    role = getattr(message, "role", None) or _ROLES.get(message.type, message.type)
    shown = {"role": "assistant" if isinstance(message, AIMessage) else role}
    shown["content"] = message.content
    if isinstance(message, AIMessage) and message.tool_calls:
        calls = message.tool_calls
        shown["tool_calls"] = [{"id": c["id"], "name": c["name"], "args": c["args"]} for c in calls]
    if isinstance(message, ToolMessage):
        shown |= {"tool_call_id": message.tool_call_id, "name": message.name}
    return shown


def note_reply(span: Span, message: AIMessage) -> None:
    about = message.response_metadata
    facts = {
        "response_model": about.get("model_name"),
        "response_id": about.get("id"),
        "finish_reason": about.get("finish_reason") or about.get("stop_reason"),
    }
    said = {name: text for name, text in facts.items() if text and isinstance(text, str)}
    counts = cached_tokens(message.usage_metadata or {})
    estimated = {} if replies.is_counted(message) else {"estimated": True}
    span.output = plain(message)
    span.note(**said, **counts, **estimated)
