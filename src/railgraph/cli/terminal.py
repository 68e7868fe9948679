"""The two output streams: results on one, and everything else on the other."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

from railgraph.core.showing import as_json, counted, harmless, one_line

__all__ = ["Terminal", "as_json", "claim_stdout", "counted", "harmless", "one_line"]


@dataclass(frozen=True, slots=True)
class Terminal:
    """Nothing that passes through here holds an API key or can steer a terminal."""

    out: TextIO

    def say(self, text: str) -> None:
        _write(self.out, harmless(text))

    def note(self, text: str, end: str = "\n") -> None:
        # Looked up each time, because a progress display swaps it to keep lines above itself.
        # That nobody reads the progress is no reason to lose the results.
        with contextlib.suppress(OSError):
            _write(sys.stderr, harmless(text), end)

    def record(self, value: object) -> None:
        """Write one line of JSON, in ASCII, which reads the same under any encoding."""
        _write(self.out, as_json(value, ensure_ascii=True))


@contextlib.contextmanager
def claim_stdout() -> Iterator[Terminal]:
    """Keep standard output for results; what the user's code prints goes to standard error."""
    out, encoding = sys.stdout, sys.stdout.encoding
    if out is not sys.__stdout__:  # called from a program that captures the output
        with contextlib.redirect_stdout(sys.stderr):
            yield Terminal(out)
        return
    # Moving the descriptor covers child processes and C libraries. It is never moved back, since
    # threads and `atexit` functions may print after the result.
    out = os.fdopen(os.dup(1), "w", encoding=encoding)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    try:
        yield Terminal(out)
    finally:
        with contextlib.suppress(OSError):
            out.close()


def _write(stream: TextIO, text: str, end: str = "\n") -> None:
    encoding = stream.encoding or "utf-8"
    stream.write(f"{text}{end}".encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()
