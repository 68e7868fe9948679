"""Marks the stable parts of a request for the providers that cache only what is marked."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from railgraph.models import clients, history
from railgraph.models.meter import estimate
from railgraph.models.model import Chat, Dialect, Model, Request
from railgraph.models.prefixes import Prefix, Prefixes, Prompt

# For each dialect: the key of a mark, its value, and how many a request may have.
_MARKS = {
    "anthropic": ("cache_control", {"type": "ephemeral"}, 4),
    "openai": ("prompt_cache_breakpoint", {"mode": "explicit"}, 3),
}
_SHORTEST = (
    (re.compile(r"haiku-4|opus-4-[56]"), 4_096),
    (re.compile(r"haiku|opus-4-7"), 2_048),
    (re.compile(r"opus-5|fable"), 512),
)
_GPT = re.compile(r"openai:gpt-(\d)(?:\.(\d+))?(?!\d)")


@dataclass(frozen=True, slots=True)
class Layout:
    """What a caller knows of its messages."""

    prefix: Prefix | None = None
    """The start of the first message, which other calls share."""
    passing: int = 0
    """So many at the end will not be in the next turn's request."""


def prefixes_for(chat: Chat, dialect: Dialect) -> Prefixes | None:
    """None for a model that takes no marks. Before GPT-5.6, OpenAI's find a prefix themselves."""
    names = [clients.name_of(member) for member in clients.members(chat)]
    if dialect == "openai":
        versions = (_GPT.match(name) for name in names)
        if not all(found and (int(found[1]), int(found[2] or 0)) >= (5, 6) for found in versions):
            return None
    elif dialect != "anthropic":
        return None
    least = next((tokens for family, tokens in _SHORTEST if family.search(names[0])), 1_024)
    # Our estimate may be low, and a mark on too short a prefix is ignored at no cost.
    return Prefixes(least * 3 // 4)


def layout_of(model: Model, request: Request, prompt: Prompt) -> Layout:
    """For a dialogue that opens with `prompt`. Its turns must all cut that at the same place."""
    if model.prefixes is None or _is_left_to_the_user(model):
        return Layout()
    return Layout(model.prefixes.choose(request.preamble, prompt))


def marked(
    model: Model, request: Request, messages: Sequence[BaseMessage], layout: Layout
) -> Sequence[BaseMessage]:
    """Copies of the messages, with the same text."""
    if model.prefixes is None or _is_left_to_the_user(model):
        return messages
    key, value, most = _MARKS[model.dialect]
    own = [at for at, one in enumerate(messages) for block in _blocks(one) if key in block]
    sizes = [*itertools.accumulate(map(history.size, messages), initial=estimate(request.preamble))]
    wanted = [0] if layout.prefix else []
    ends = _ends(model, request, messages, layout)
    wanted += (at for at in ends if sizes[at + 1] >= model.prefixes.least)
    # None goes before the user's own, which may last longer and must then come first.
    free = [at for at in wanted if at > max(own, default=-1)][: max(most - len(own), 0)]
    result = list(messages)
    for number, at in enumerate(free):
        blocks = _blocks(result[at])
        if number == 0 and layout.prefix:
            text, cut = blocks[0]["text"], layout.prefix.length
            blocks = [
                _text(text[:cut]) | {key: value},
                *([_text(text[cut:])] if text[cut:] else []),
            ]
        elif blocks and blocks[-1].get("text", "other").strip():
            blocks[-1] = blocks[-1] | {key: value}
        else:
            continue
        result[at] = result[at].model_copy(update={"content": blocks})
    return result


def system_message(model: Model, parts: Sequence[str | BaseMessage]) -> SystemMessage:
    """One message of them all. It is plain text, unless a part has a mark that the model takes."""
    messages = [SystemMessage(one) if isinstance(one, str) else one for one in parts]
    blocks = [block for one in messages for block in _blocks(one) if block.get("text")]
    if model.dialect in _MARKS and any(_MARKS[model.dialect][0] in block for block in blocks):
        return SystemMessage([*blocks])
    return SystemMessage("\n\n".join(filter(None, (str(one.text) for one in messages))))


def _ends(
    model: Model, request: Request, messages: Sequence[BaseMessage], layout: Layout
) -> Iterator[int]:
    """The messages that end what the next request will begin with, the most useful first."""
    # OpenAI marks the end of a request by itself, and without tools there may be no next turn.
    grows = request.has_tools and model.dialect == "anthropic"
    last = len(messages) - layout.passing - 1
    if grows and not isinstance(messages[last], AIMessage):
        yield last
    if isinstance(messages[0], SystemMessage):
        yield 0
    # A mark finds an earlier one only within 20 blocks, and one turn's calls can be more.
    replies = [at for at in range(1, last) if isinstance(messages[at], AIMessage)]
    if grows and replies and not isinstance(messages[replies[-1] - 1], AIMessage | SystemMessage):
        yield replies[-1] - 1


def _is_left_to_the_user(model: Model) -> bool:
    """Whether the model's own options say how to cache."""
    return any(clients.option(model.chat, "cache_control", "prompt_cache_options"))


def _blocks(message: BaseMessage) -> list[dict[str, Any]]:
    content = [message.content] if isinstance(message.content, str) else message.content
    return [_text(block) if isinstance(block, str) else block for block in content]


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
