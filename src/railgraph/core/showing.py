"""Values as text or JSON that holds no API key, and cannot steer a terminal."""

from __future__ import annotations

import contextlib
import json
import math
import re
from collections.abc import Sequence
from typing import Any

from railgraph.core.secrets import redact

# Control characters, those that reorder a line, and surrogates, which no encoding can write.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], redact(text))


def one_line(text: str, most: int = 200) -> str:
    # Keys go first: half of one would no longer be recognised.
    text = " ".join(harmless(text).split())
    return text if len(text) <= most else f"{text[:most]}..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def table(rows: Sequence[Sequence[str]]) -> str:
    from rich.cells import cell_len

    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = (
        (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        for row in cells
    )
    return "\n".join("  ".join(row).rstrip() for row in padded)


def plain(value: object) -> Any:
    from railgraph.core.values import jsonable  # pydantic would slow `railgraph --help`

    try:
        return jsonable(value, is_whole=True)
    except (ValueError, TypeError):  # raw bytes or a cycle must not cost the run its other outputs
        return repr(value)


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
