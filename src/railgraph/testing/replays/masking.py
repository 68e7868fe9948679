"""Finds the secrets that are to stay out of a recording."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from railgraph.core import hints
from railgraph.core.secrets import SHORTEST
from railgraph.engine.tracing.tracer import Tracer
from railgraph.testing.replays.forms import Mask, rewritten

_MARK = re.compile(r"(\[redacted\]|\[context: \w+\])")


def fields_of(context: object) -> dict[str, Any]:
    if isinstance(context, Mapping):
        return dict(context)
    declared = {name: getattr(context, name, None) for name in hints.fields(type(context))}
    return {**declared, **getattr(context, "__dict__", {})}


def mask_for(context: Mapping[str, Any], pairs: Iterable[tuple[str, str]]) -> Mask:
    """Each pair is a text, and the same text as a stored prompt has it.

    A run does not store its context, but what its prompts left out of a text shows what was in it.
    """
    found = dict(Tracer(context, None).secrets)
    for whole, masked in pairs:
        found = _left_out(whole, masked) | found
    for secret, mark in [*found.items()]:  # as it reads within a result that is JSON
        found |= {json.dumps(secret, ensure_ascii=one)[1:-1]: mark for one in (False, True)}
    changes = {secret: found[secret] for secret in sorted(found, key=len, reverse=True)}
    return lambda data: rewritten(data, changes)


def unmasked(data: Any, context: Mapping[str, Any]) -> Any:
    texts = {f"[context: {k}]": v for k, v in context.items() if isinstance(v, str)}
    return rewritten(data, {mark: text for mark, text in texts.items() if len(text) >= SHORTEST})


def _left_out(whole: str, masked: str) -> dict[str, str]:
    first, *rest = _MARK.split(masked)
    if not whole.startswith(first):
        return {}
    found, at = {}, len(first)
    for number, (mark, after) in enumerate(zip(rest[::2], rest[1::2], strict=True), 1):
        is_last = 2 * number == len(rest)
        end = len(whole) - len(after) if is_last else whole.find(after, at + SHORTEST)
        if end < at + SHORTEST or not whole.startswith(after, end) or not (after or is_last):
            return {}
        found[whole[at:end]], at = mark, end + len(after)
    return {secret: mark for secret, mark in found.items() if secret != mark}
