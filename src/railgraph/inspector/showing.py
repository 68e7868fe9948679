"""Values and counts as the page shows them.

A value travels as text, so that the browser never parses it, and rounds none of its numbers. As on
the command line, it holds no API key.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any, TypeAlias

from railgraph.core.secrets import redact
from railgraph.core.showing import as_json
from railgraph.core.usage import Usage, dollars
from railgraph.runs.records import Record

Json: TypeAlias = dict[str, Any]

FIRST = 4_000
"""The characters of a value that are sent unasked."""
MOST_NAMES = 200

# These could make what a person approves read as something else.
_UNSEEN = re.compile(
    r"[\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff"
    r"\U000e0000-\U000e007f]"
)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f]")


def indented(value: object) -> str:
    text = json.dumps(value, indent=2, ensure_ascii=False)
    if redact(text) != text:
        text = json.dumps(json.loads(as_json(value)), indent=2, ensure_ascii=False)
    return _UNSEEN.sub(lambda found: json.dumps(found[0])[1:-1], text)


def text_of(value: object) -> tuple[str, bool]:
    """With whether it is JSON. So is a text that a browser would hide a part of, or change."""
    if isinstance(value, str) and not _UNSEEN.search(value) and not _CONTROLS.search(value):
        return redact(value), False
    return indented(value), True


def clipped(text: str, most: int = FIRST) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


class Values:
    """Those of one reply. The same request with `value=` and a `rest` gives one of them whole."""

    def __init__(self) -> None:
        self.cut: dict[str, str] = {}

    def one(self, value: object) -> Json:
        text, is_json = text_of(value)
        shown: Json = {"text": text[:FIRST], "is_json": is_json, "length": len(text)}
        if len(text) > FIRST:
            shown["rest"] = hashlib.blake2b(text.encode(), digest_size=12).hexdigest()
            self.cut[shown["rest"]] = text
        return shown

    def named(self, values: Mapping[str, object]) -> list[Json]:
        if len(values) > MOST_NAMES:
            values = {f"{len(values):,} values": values}
        return [{"name": name, "value": self.one(held)} for name, held in values.items()]


def usage_of(usage: Usage) -> Json:
    counts = {"input": usage.input_tokens, "output": usage.output_tokens, "calls": usage.calls}
    return counts | {"cached": usage.cache_hits, "cost": dollars(usage.cost)}


def summary_of(record: Record) -> Json:
    return {
        "id": record.id,
        "pipeline": record.pipeline,
        "status": record.status,
        "reason": clipped(record.reason),
        "created": record.created,
        "updated": record.updated,
        "revision": record.revision,
        "origin": record.origin,
        "usage": usage_of(record.usage),
    }
