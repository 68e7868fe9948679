"""Chooses how to ask a model for an output type: by its provider's own means, or in the prompt."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from langchain_core.language_models import BaseChatModel

from railgraph.core import hints
from railgraph.core.contracts import Contract
from railgraph.models import clients, schemas
from railgraph.models.forms import Form
from railgraph.models.model import Model, Request
from railgraph.models.schemas import InexpressibleError, Rules
from railgraph.tools.schemas import Schema
from railgraph.tools.specs import ToolSpec

_FORMATS = frozenset(
    {"date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
)
OPENAI = Rules(schemas.BOUNDS | {"pattern", "minItems", "maxItems"}, _FORMATS, all_required=True)
ANTHROPIC = Rules(
    frozenset(), _FORMATS | {"uri"}, recursion=False, most_unions=16, most_optionals=24
)
LOCAL = Rules(schemas.CONSTRAINTS - {"uniqueItems"}, _FORMATS, any_and_tuples=True)


def request_for(model: Model, output: Contract) -> Request:
    if output not in model.requests:
        source = schemas.schema_of(output)
        try:
            model.requests[output] = _native(model, output, source)
        except (InexpressibleError, NotImplementedError):
            model.requests[output] = _prompted(model, output, source)
    return model.requests[output]


def request_with(model: Model, output: Contract, tools: Sequence[ToolSpec]) -> Request:
    """For a conversation with tools, of which these are on offer.

    Many servers that enforce a schema can then no longer call a tool, so while one is on offer the
    schema goes in the prompt. Nor is the answer asked for as a tool, which the gate would refuse.
    """
    request = request_for(model, output)
    is_hosted = model.dialect not in ("local", "offline")
    if request.form.sent is not None and is_hosted and (tools or model.dialect == "other"):
        request = _prompted(model, output, request.form.source)
    if not tools:
        return request
    described = tuple(
        {"name": one.name, "description": one.description, "parameters": one.parameters}
        for one in tools
    )
    functions = [{"type": "function", "function": one} for one in described]
    # On each member, since a binding's own `bind_tools` would lose what it binds.
    chat = clients.with_members(request.chat, lambda member: member.bind_tools(functions))
    return replace(request, chat=chat, tools=described)


def fall_back(model: Model, refused: Request) -> None:
    """Put the schema in the prompt, for this call and for later ones."""
    output = refused.form.output
    model.requests[output] = _prompted(model, output, refused.form.source)


def instructions(schema: Schema) -> str:
    text = json.dumps(schema, ensure_ascii=False)
    return f"Reply with one JSON value and nothing else. It must match this JSON Schema:\n{text}"


def _prompted(model: Model, output: Contract, source: Schema) -> Request:
    sent = schemas.standard(source)
    return Request(model.chat, Form(output, source, sent), instructions(sent))


def _native(model: Model, output: Contract, source: Schema) -> Request:
    chat = model.chat
    is_text = source.keys() <= {"type", "title", "description"} and source.get("type") == "string"
    if model.dialect == "offline":
        form = Form(output, source, None if is_text else schemas.standard(source))
        return Request(chat.bind(form=form), form)
    if is_text:
        return Request(chat, Form(output, source, None))
    name = re.sub(r"[^A-Za-z0-9]+", "_", hints.show(output.hint)).strip("_")[:64] or "output"
    if model.dialect == "openai":
        try:
            sent, strict = schemas.restricted(source, OPENAI), True
        except InexpressibleError:
            sent, strict = schemas.standard(schemas.wrapped(source)), False
        described = {"name": name, "schema": sent, "strict": strict}
        chat = chat.bind(response_format={"type": "json_schema", "json_schema": described})
    elif model.dialect == "anthropic":
        sent = schemas.restricted(source, ANTHROPIC)
        bound = getattr(chat, "kwargs", {}).get("output_config", {})
        chat = chat.bind(output_config={**bound, "format": {"type": "json_schema", "schema": sent}})
    elif model.dialect == "local":
        sent = schemas.restricted(source, LOCAL)
        chat = chat.bind(json_schema=sent)
    elif isinstance(chat, BaseChatModel):
        sent = schemas.standard(schemas.wrapped(source))
        titled = {"description": "The answer.", **sent, "title": name}
        try:
            chat = chat.with_structured_output(titled, include_raw=True)
        except (TypeError, ValueError):  # some integrations take only a pydantic class
            raise InexpressibleError from None
        return Request(chat, Form(output, source, sent), streams=False)
    else:  # `with_structured_output` would reach past a wrapper, and lose what it binds
        raise InexpressibleError
    return Request(chat, Form(output, source, sent))
