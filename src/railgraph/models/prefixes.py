"""Finds the start of a prompt that other calls share, and lets one of them cache it first."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from time import monotonic

from railgraph.core.drivers import Driver

HEAD_START = 3.0
"""The most seconds that calls wait for the one that writes their prefix to the cache."""
_LIFETIME = 300.0
_MOST_KEPT, _MOST_CUTS = 4_096, 32
_LINE = 200


@dataclass(frozen=True, slots=True)
class Prompt:
    """A text in the pieces of which it was made. A shared start can end only where one does."""

    pieces: tuple[str, ...]
    shared: int = 0
    """So many pieces are known to begin other calls' prompts too."""

    @classmethod
    def of(cls, prompt: str | Prompt) -> Prompt:
        return cls((prompt,)) if isinstance(prompt, str) else prompt

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def after(self, lead: str) -> Prompt:
        """With a paragraph before it that is the same in every call."""
        if not lead:
            return self
        return Prompt((f"{lead}\n\n", *self.pieces), self.shared and self.shared + 1)


@dataclass(frozen=True, slots=True)
class Prefix:
    length: int
    """In characters of the prompt."""
    key: bytes


@dataclass(slots=True)
class _Sighting:
    time: float
    is_marked: bool = False
    written: Future[None] | None = None


class Prefixes:
    """The prefixes that one model was sent lately, as hashes. It caches none below `least` tokens.

    To write a prefix costs more than to send it, so it is chosen only on evidence that it recurs.
    """

    def __init__(self, least: int) -> None:
        self.least = least
        self._seen: dict[bytes, _Sighting] = {}
        self._lock = threading.Lock()

    def choose(self, preamble: str, prompt: Prompt) -> Prefix | None:
        """The start of `prompt` to mark. The provider puts `preamble` before it."""
        text, now = prompt.text, monotonic()
        ends = [0, *itertools.accumulate(map(len, prompt.pieces))]
        known = _tidy(text, ends[prompt.shared])
        if len(ends) > _MOST_CUTS:  # a loop in the template
            ends = [*ends[: _MOST_CUTS // 2], *ends[-_MOST_CUTS // 2 :]]
        cuts = sorted({known, *(_tidy(text, end) for end in ends)} - {0})
        chosen: tuple[Prefix, int, _Sighting] | None = None
        candidates = [one for one in _hashed(preamble, text, cuts) if one[1] >= self.least]
        with self._lock:
            for prefix, tokens in candidates:
                last = self._seen.pop(prefix.key, None)
                last = last if last and now - last.time < _LIFETIME else None
                sighting = self._seen[prefix.key] = last or _Sighting(now)
                sighting.time = now
                # To read what is cached beats writing it again for the sake of a little more.
                is_slight = chosen and chosen[2].is_marked and tokens - chosen[1] < self.least
                if sighting.is_marked or ((last or prefix.length == known) and not is_slight):
                    chosen = prefix, tokens, sighting
            while len(self._seen) > _MOST_KEPT:
                del self._seen[next(iter(self._seen))]
            if chosen is None:
                return None
            chosen[2].is_marked = True
            return chosen[0]

    @contextlib.asynccontextmanager
    async def writing(self, prefix: Prefix, driver: Driver) -> AsyncIterator[None]:
        """The first call goes ahead. Calls sent beside it would each pay to write the prefix."""
        own: Future[None] = Future()
        own.set_running_or_notify_cancel()
        with self._lock:
            sighting = self._seen.get(prefix.key) or _Sighting(0)
            first = sighting.written = sighting.written or own
        try:
            if first is not own and not first.done():
                await driver.wait(first, HEAD_START)
            yield
        finally:
            own.set_result(None)


def _tidy(text: str, cut: int) -> int:
    """At the start of a line if one is near, and with no part that is blank, which is refused."""
    if not text[cut:].strip():
        return len(text)
    cut = text.rfind("\n", max(cut - _LINE, 0), cut) + 1 or cut
    return cut if text[:cut].strip() else 0


def _hashed(preamble: str, text: str, cuts: list[int]) -> Iterator[tuple[Prefix, int]]:
    """Each prefix, with its tokens at four bytes each."""
    data = preamble.encode(errors="replace")
    digest, size = hashlib.blake2b(data, digest_size=16), len(data)
    for start, end in itertools.pairwise([0, *cuts]):
        digest.update(data := text[start:end].encode(errors="replace"))
        size += len(data)
        yield Prefix(end, digest.digest()), size // 4
