"""Values, tables and spans of time as text for a person."""

from __future__ import annotations

from railgraph.core.showing import as_json, plain, table

__all__ = ["plain", "section", "span", "table"]


def section(heading: str, value: object) -> str:
    """Every line of the value is indented, so none can pass for a heading or a prompt."""
    shown = plain(value)
    text = shown if isinstance(shown, str) and shown else _laid_out(shown)
    return "\n  ".join([heading, *text.replace("\r\n", "\n").split("\n")]) + "\n"


def span(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(int(seconds), 0)}s"


def _laid_out(value: object) -> str:
    """JSON in which whatever fits on a line takes one line."""
    text = as_json(value)
    if len(text) <= 88 or not isinstance(value, dict | list):
        return text
    if isinstance(value, dict):
        parts = [f"{as_json(key)}: {_laid_out(held)}" for key, held in value.items()]
    else:
        parts = [_laid_out(held) for held in value]
    inside = ",\n".join(parts).replace("\n", "\n  ")
    return f"{text[0]}\n  {inside}\n{text[-1]}"
