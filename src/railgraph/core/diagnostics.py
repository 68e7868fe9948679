"""A problem found before a run, and how it is shown."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from railgraph.core.secrets import quoted_line
from railgraph.core.source import Source

Code = Literal[
    "agent-writes",
    "ambiguous-edges",
    "bad-call",
    "bad-condition",
    "bad-edge",
    "bad-loop",
    "bad-map-key",
    "bad-map-path",
    "bad-name",
    "bad-option",
    "bad-signature",
    "bad-syntax",
    "bad-template",
    "bad-tool",
    "broken-proof",
    "condition-type",
    "cycle",
    "dead-end",
    "duplicate-key",
    "duplicate-name",
    "empty-body",
    "empty-pipeline",
    "fan-out-as-value",
    "item-type",
    "merge-type",
    "missing-function",
    "missing-merge",
    "missing-model",
    "missing-output-type",
    "missing-prompt",
    "missing-tool",
    "no-source",
    "not-a-collection",
    "output-mismatch",
    "over-limit",
    "similar-input",
    "type-mismatch",
    "unknown-attribute",
    "unknown-field",
    "unknown-input",
    "unknown-key",
    "unknown-node",
    "unknown-template-field",
    "unknown-type",
    "unreachable-node",
    "unset-variable",
    "unsupported-code",
    "unsupported-output",
    "unused-body",
]

WARNINGS: frozenset[Code] = frozenset({"similar-input", "unused-body"})


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One problem: what it is, where the user wrote it, and how to mend it."""

    code: Code
    message: str
    file: str
    line: int
    hint: str
    columns: tuple[int, int] = (0, 0)
    path: str = ""
    """In a spec, the keys that lead to the problem. A spec that came as a dict has `line` 0."""
    text: str | None = field(default=None, repr=False)
    """The line, if it is not to be read from the file."""

    @classmethod
    def at(cls, source: Source, code: Code, message: str, hint: str) -> Diagnostic:
        span = source.span()
        columns = (span.start, span.end)
        return cls(code, message, source.file, span.line, hint, columns, span.path, span.text)

    @property
    def severity(self) -> Literal["error", "warning"]:
        return "warning" if self.code in WARNINGS else "error"

    def __str__(self) -> str:
        margin = " " * len(str(self.line))
        path = Path(self.file)
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        place = f"{shown}:{self.line}" if self.line else str(shown)
        lines = [
            f"{self.severity}[{self.code}]: {self.message}",
            f"{margin}--> {place}{self.path and ', at '}{self.path}",
        ]
        if text := quoted_line(self.file, self.line, self.text).replace("\t", " "):
            lines.append(f"{self.line} | {text}")
            start, end = self.columns
            if end > start:
                lines.append(f"{margin} | {' ' * start}{'^' * (end - start)}")
        lines.append(f"hint: {self.hint}")
        return "\n".join(lines)


def in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Each diagnostic once, as they appear in the files."""
    return sorted(dict.fromkeys(diagnostics), key=lambda d: (d.file, d.line, d.columns))
