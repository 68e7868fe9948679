"""Tells a change of a model's settings from what its own calls do to it, such as a count."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from railgraph.engine.caching.digests import UnkeyableError, digest
from railgraph.engine.caching.identity import identity_of, is_home_made

_MOST_KEPT = 4_096

_origins: dict[str, str] = {}
"""For a state in which calls have left a model, the one in which it began."""
_busy: dict[int, tuple[int, str]] = {}
"""By the id of a model: how many calls are under way, and its stamp."""
_lock = threading.RLock()


def stamp_of(chat: Any) -> str:
    if not is_home_made(chat):
        return digest(identity_of(chat))
    with _lock:
        if id(chat) in _busy:
            return _busy[id(chat)][1]
        return _origins.get(now := digest(identity_of(chat)), now)


@contextlib.contextmanager
def in_use(chat: Any) -> Iterator[None]:
    """Whatever changes in the model meanwhile is taken to be its own doing."""
    stamp = None
    with _lock, contextlib.suppress(UnkeyableError):
        if is_home_made(chat):
            stamp = stamp_of(chat)
            _busy[id(chat)] = _busy.get(id(chat), (0, ""))[0] + 1, stamp
    try:
        yield
    finally:
        if stamp is not None:
            _leave(chat)


def _leave(chat: Any) -> None:
    with _lock, contextlib.suppress(UnkeyableError):
        calls, stamp = _busy.pop(id(chat))
        if calls > 1:
            _busy[id(chat)] = calls - 1, stamp
            return
        _origins[digest(identity_of(chat))] = stamp
        if len(_origins) > _MOST_KEPT:
            del _origins[next(iter(_origins))]
