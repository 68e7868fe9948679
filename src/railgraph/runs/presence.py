"""Who is at work on a run: a part of this process, or another process that may have died."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import socket
import threading
from collections.abc import Hashable
from pathlib import Path

_MOMENT = 1.0
"""A stream that was left with `break` is closed a little later, by the garbage collector."""

_present: dict[Hashable, Presence] = {}


class Presence:
    """Says to the rest of this process that something is being worked on."""

    def __init__(self, key: Hashable) -> None:
        self._key = key
        self._ended = threading.Event()
        self.is_leaving = False
        """Its caller has gone, and it only waits for the calls under way."""

    def begin(self) -> bool:
        return _present.setdefault(self._key, self) is self

    def end(self) -> None:
        if _present.get(self._key) is self:
            _present.pop(self._key, None)
        self._ended.set()


def is_present(key: Hashable) -> bool:
    return key in _present


def wait_out(key: Hashable, seconds: float) -> None:
    """Give work that is being left this long to record its last results."""
    if (found := _present.get(key)) is None or found._ended.wait(_MOMENT):
        return
    if found.is_leaving and not found._ended.wait(seconds):
        found.end()


def this_process() -> str:
    return json.dumps({"host": socket.gethostname(), "pid": os.getpid(), "space": _space()})


def describe(owner: str) -> str:
    return "process {pid} on {host}".format(**json.loads(owner))


def is_gone(owner: str, token: str) -> bool:
    """Whether the owner is known to have stopped. Of one on another machine nothing is known."""
    import psutil

    theirs, ours = json.loads(owner), json.loads(this_process())
    if theirs == ours:
        return not is_present(token)
    if (theirs["host"], theirs["space"]) != (ours["host"], ours["space"]):
        return False
    try:
        return bool(psutil.Process(theirs["pid"]).status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


@functools.cache
def _space() -> str:
    """Containers may share a host name, and yet number their processes apart."""
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.readlink('/proc/self/ns/pid')}"
    return ""


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_present.clear)
