"""The two output streams: results on one, and everything else on the other."""

from __future__ import annotations

import contextlib
import json
import math
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

from railgraph.core.secrets import redact

# Control characters, those that reorder a line, and surrogates, which no encoding can write.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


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


def harmless(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], redact(text))


def one_line(text: str, most: int = 200) -> str:
    # Keys go first: half of one would no longer be recognised.
    text = " ".join(harmless(text).split())
    return text if len(text) <= most else f"{text[:most]}..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def as_json(value: object, *, ensure_ascii: bool = False) -> str:
    with contextlib.suppress(ValueError):
        text = json.dumps(value, ensure_ascii=ensure_ascii, allow_nan=False)
        if redact(text) == text:
            return text
    return json.dumps(_cleaned(value), ensure_ascii=ensure_ascii)


def _cleaned(value: object) -> object:
    """Without keys or NaN. Redacting the JSON text instead could cut into its syntax."""
    if isinstance(value, dict):
        return {_cleaned(key): _cleaned(held) for key, held in value.items()}
    if isinstance(value, list):
        return [_cleaned(held) for held in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return redact(value) if isinstance(value, str) else value


def _write(stream: TextIO, text: str, end: str = "\n") -> None:
    encoding = stream.encoding or "utf-8"
    stream.write(f"{text}{end}".encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()
