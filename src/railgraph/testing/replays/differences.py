"""Says how a replay differs from its recording."""

from __future__ import annotations

import difflib
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from railgraph.core.errors import RailgraphError
from railgraph.testing.replays.forms import Mask, canonical, masked
from railgraph.testing.replays.recordings import Message

_MOST_LINES = 200


class ReplayError(RailgraphError, AssertionError):
    """The code does not do what was recorded. `step` is empty if it is the ending that differs."""

    def __init__(self, message: str, step: str = "", diff: str = "") -> None:
        super().__init__(message)
        self.step, self.diff = step, diff


@dataclass(frozen=True, slots=True)
class Prompt:
    """All that a model is sent."""

    messages: Sequence[Message]
    tools: Sequence[Any]
    schema: Any
    mask: Mask

    @property
    def key(self) -> str:
        parts = [[masked(one, self.mask) for one in self.messages], self._beside()]
        return hashlib.blake2b(canonical(parts).encode()).hexdigest()

    def _beside(self) -> list[tuple[str, Any]]:
        tools = [("tool", self.mask(one)) for one in self.tools]
        parts = [*tools, ("output", self.mask(self.schema))] if self.schema else tools
        return [(title, json.loads(json.dumps(one), parse_float=_number)) for title, one in parts]

    def lines(self) -> Iterator[str]:
        for message in (masked(one, self.mask) for one in self.messages):
            yield f"{message.role}{f' {message.tool}' if message.tool else ''}:"
            said = [*message.text.split("\n")] if message.text else []
            said += lines_of(message.blocks) if message.blocks else []
            said += (f"calls {call_text(one.tool, one.arguments)}" for one in message.calls)
            yield from (f"  {line}" for line in said)
        for title, held in self._beside():
            yield from [f"{title}:", *(f"  {line}" for line in lines_of(held))]


def _number(text: str) -> float:
    """A bound of 1.0 is one of 1, and some formatters of JSON write it so."""
    return int(number) if (number := float(text)).is_integer() else number


def lines_of(data: object) -> list[str]:
    return json.dumps(data, indent=2, ensure_ascii=False, sort_keys=True).split("\n")


def call_text(tool: str, arguments: object) -> str:
    return f"{tool}({json.dumps(arguments, ensure_ascii=False, sort_keys=True)})"


def difference(
    file: str, step: str, what: str, old: Iterable[str] = (), new: Iterable[str] = ()
) -> ReplayError:
    lines = [*difflib.unified_diff(_visible(old), _visible(new), file, "now", lineterm="")]
    rest = len(lines) - _MOST_LINES
    shown = [*lines[:_MOST_LINES], *[f"... and {rest:,} more lines, in `diff`"] * (rest > 0)]
    advice = (
        "If the change is meant, run the pipeline again with db=, and record that run:\n"
        f"  railgraph.testing.record(db, run_id, {file!r})"
    )
    message = "\n\n".join(filter(None, [what, "\n".join(shown), advice]))
    return ReplayError(message, step, "\n".join(lines))


def _visible(lines: Iterable[str]) -> list[str]:
    """A space at the end of a line is a change too, and a control code is not for the terminal."""
    escaped = ("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)
    return [f"{line}$" if line.endswith(" ") and line != "  " else line for line in escaped]
