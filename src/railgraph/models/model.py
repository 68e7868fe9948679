"""A connected model: the client, and the limits that apply to every call of it."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.runnables import Runnable

from railgraph.core.contracts import Contract
from railgraph.core.limit import Limit
from railgraph.core.secrets import redact
from railgraph.models.forms import Form
from railgraph.models.pacing import Pace
from railgraph.models.prefixes import Prefixes
from railgraph.models.prices import Seller

Chat: TypeAlias = Runnable[LanguageModelInput, Any]
Dialect: TypeAlias = Literal["openai", "anthropic", "local", "offline", "other"]


class OfflineModel(BaseChatModel):
    """A stand-in for a model. Each call is handed its `Form`, as the keyword argument `form`."""


@dataclass(frozen=True, slots=True)
class Request:
    """How one output type is asked of one model."""

    chat: Chat
    form: Form
    instructions: str = ""
    """Added to the prompt, where the provider has no other place for the schema."""
    streams: bool = True
    tools: tuple[dict[str, Any], ...] = ()
    """The name, description and parameters of each."""

    @property
    def has_tools(self) -> bool:
        return bool(self.tools)

    @property
    def preamble(self) -> str:
        """What the model reads besides the messages: the tools, and a schema sent beside them."""
        parts = [*self.tools, None if self.instructions else self.form.sent]
        return "".join(json.dumps(one, ensure_ascii=False, default=str) for one in parts if one)


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    chat: Chat = field(repr=False)
    dialect: Dialect
    limit: Limit = field(repr=False)
    timeout: float
    retries: int
    secrets: tuple[str, ...] = field(default=(), repr=False)
    requests: dict[Contract, Request] = field(default_factory=dict, repr=False)
    pace: Pace = field(default_factory=Pace, repr=False)
    prefixes: Prefixes | None = field(default=None, repr=False)
    """None if its requests get no marks for a prompt cache."""
    seller: Seller = field(default_factory=Seller, repr=False)

    def redact(self, text: str) -> str:
        return redact(text, self.secrets)
