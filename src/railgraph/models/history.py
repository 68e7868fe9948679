"""Keeps a long conversation within a number of tokens, and never parts a call from its result."""

from __future__ import annotations

import json
from collections.abc import Container, Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from railgraph.core.errors import InputError
from railgraph.models.meter import estimate

_PER_MESSAGE = 4
_PER_MEDIUM = 1_500
"""For an image, a sound or a file, whose bytes say little about its tokens."""
_MEDIA = ("image", "image_url", "input_image", "audio", "input_audio", "video", "file", "document")
_REPEATED_CALLS = ("tool_use", "function_call", "tool_call")
_LEFT_OUT = HumanMessage("[Earlier turns were left out here, to save room.]")
_CUT = "\n[cut, to save room]"
STATED_SIZE = "railgraph_size"
"""Of a replayed reply, which lacks the ids and the blocks that the provider's had."""


class History:
    """What is sent of one conversation. The tokens are estimated, at four bytes each."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._sizes: dict[int, tuple[BaseMessage, int]] = {}

    def fitted(
        self, messages: Sequence[BaseMessage], pinned: Container[str | None], besides: int
    ) -> list[BaseMessage]:
        """The newest exchanges that fit, and always the messages whose ids are `pinned`.

        `besides` tokens are taken already.
        """
        self._sizes = {id(one): self._sizes.get(id(one)) or (one, size(one)) for one in messages}
        room = self._limit - besides
        if (excess := self._sum(messages) - room) <= 0:
            return list(messages)
        units = _exchanges(messages)
        # Whole quarters go, so that the start of a request stays as it is for many turns, and a
        # provider can cache it.
        quarter = max(1, self._limit // 4)
        to_drop = -(-(excess + size(_LEFT_OUT)) // quarter) * quarter
        first = 0
        while first < len(units) - 1 and to_drop > 0:
            to_drop -= 0 if units[first][0].id in pinned else self._sum(units[first])
            first += 1
        early = [unit[0] for unit in units[:first] if unit[0].id in pinned]
        note = [_LEFT_OUT] if first > len(early) else []
        kept = [*early, *note, *(one for unit in units[first:] for one in unit)]
        return self._shortened(kept, room, besides)

    def _sum(self, messages: Sequence[BaseMessage]) -> int:
        return sum(self._sizes[id(one)][1] for one in messages)

    def _shortened(self, kept: list[BaseMessage], room: int, besides: int) -> list[BaseMessage]:
        """If the newest exchange is too long by itself, its results share what room there is."""
        if sum(map(size, kept)) <= room:
            return kept
        results = [n for n, one in enumerate(kept) if isinstance(one, ToolMessage)]
        least = _PER_MESSAGE + estimate(_CUT)
        others = sum(size(one) for one in kept if not isinstance(one, ToolMessage))
        room -= others
        if room < least * len(results):
            raise InputError(
                f"the instructions, the task and the last turn are about "
                f"{besides + others + least * len(results):,} tokens, even with no results, and "
                f"max_history_tokens is {self._limit:,}"
            )
        for done, place in enumerate(sorted(results, key=lambda n: size(kept[n]))):
            share = room // (len(results) - done)
            if size(kept[place]) > share:
                start = kept[place].text.encode(errors="replace")[: 4 * (share - least)]
                text = start.decode(errors="ignore") + _CUT
                kept[place] = kept[place].model_copy(update={"content": text})
            room -= size(kept[place])
        return kept


def size(message: BaseMessage) -> int:
    if (stated := message.response_metadata.get(STATED_SIZE)) is not None:
        return int(stated)
    blocks = [message.content] if isinstance(message.content, str) else message.content
    tokens = _PER_MESSAGE
    for block in blocks:
        if isinstance(block, str):
            tokens += estimate(block)
        elif block.get("type") in _MEDIA:
            tokens += _PER_MEDIUM
        elif block.get("type") not in _REPEATED_CALLS:
            tokens += _size_of(block)
    return tokens + sum(map(_size_of, message.tool_calls if isinstance(message, AIMessage) else ()))


def shows_trimming(content: object) -> bool:
    return content == _LEFT_OUT.content or (isinstance(content, str) and content.endswith(_CUT))


def _size_of(value: object) -> int:
    return estimate(json.dumps(value, ensure_ascii=False, default=str))


def _exchanges(messages: Sequence[BaseMessage]) -> list[list[BaseMessage]]:
    """Each message, with the results of its calls."""
    units: list[list[BaseMessage]] = []
    for message in messages:
        if isinstance(message, ToolMessage) and units:
            units[-1].append(message)
        else:
            units.append([message])
    return units
