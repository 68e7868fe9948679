"""The recorded calls of one kind that a replay has yet to make."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from railgraph.testing.replays.recordings import ModelCall, ToolUse

C = TypeVar("C", ModelCall, ToolUse)

_INDEX = re.compile(r"\[[0-9]+\]")


@dataclass(slots=True, eq=False)
class Track(Generic[C]):
    """`key` is what it is compared by, and `lines` how that reads."""

    step: str
    call: C
    key: str
    lines: Callable[[], Iterable[str]]


class Tracks(Generic[C]):
    def __init__(self, noun: str) -> None:
        self.noun = noun
        self._by_step: dict[str, list[Track[C]]] = defaultdict(list)
        self._by_key: dict[tuple[str, str], list[Track[C]]] = defaultdict(list)
        self._latest: dict[str, Track[C]] = {}

    def __iter__(self) -> Iterator[Track[C]]:
        return itertools.chain(*self._by_step.values())

    def add(self, track: Track[C]) -> None:
        self._by_step[track.step].append(track)
        self._by_key[_INDEX.sub("", track.step), track.key].append(track)
        self._latest[_INDEX.sub("", track.step)] = track

    def left_at(self, step: str) -> list[Track[C]]:
        return self._by_step.get(step, [])

    def like_next(self, step: str) -> C | None:
        """The step's next call, or else one of the same node."""
        track = next(iter(self.left_at(step)), self._latest.get(_INDEX.sub("", step)))
        return None if track is None else track.call

    def take(self, step: str, key: str, *, may_borrow: bool) -> Track[C] | None:
        """A set has another order in another process, so a call may be that of another item."""
        same = self._by_key[_INDEX.sub("", step), key]
        own = (one for one in self.left_at(step) if one.key == key)
        if (track := next(own, same[0] if same and may_borrow else None)) is not None:
            same.remove(track)
            self._by_step[track.step].remove(track)
        return track
