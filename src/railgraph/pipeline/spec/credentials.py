"""Tells which parts of a tool's config must not be written into a spec."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping

from railgraph.core.secrets import redact, secrets_in

_NAMES = re.compile(r"auth(?!or)|bearer|cookie|credential|dsn|passw|passphrase|pwd", re.IGNORECASE)
_WORD = r"(?:[A-Za-z][a-z]{0,15}|[A-Z]{2,5}|[0-9]{1,4})"
_PLAIN = re.compile(rf"(?:{_WORD}(?:[ ._/-]{_WORD}){{0,3}})?")


def unwritable(config: Mapping[str, object], *, is_from_spec: bool = False) -> str | None:
    """Why the config cannot be written, in words that quote none of its values.

    No rule knows every credential, so text that comes from Python passes only as a few plain words.
    """
    for key, held in config.items():
        for path, value in _leaves(key, held):
            if isinstance(value, str):
                is_secret = (
                    secrets_in({path: value}) or _NAMES.search(path) or redact(value) != value
                )
                if is_secret or not (is_from_spec or _PLAIN.fullmatch(value)):
                    return f"`{key}` may be a secret"
            if not _is_json(value):
                return f"`{key}` is no JSON value"
    return None


def _leaves(path: str, value: object) -> Iterator[tuple[str, object]]:
    if type(value) is dict and all(type(key) is str for key in value):
        for key, held in value.items():
            yield from _leaves(f"{path}.{key}", held)
    elif type(value) is list:
        for held in value:
            yield from _leaves(path, held)
    else:
        yield path, value


def _is_json(value: object) -> bool:
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) in (str, int, bool)
