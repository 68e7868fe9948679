"""Reads the values of a document as their authors meant them."""

from __future__ import annotations

import json
import re
from typing import Any, TypeAlias

Node: TypeAlias = dict[str, Any]

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
READS = ("GET", "HEAD")
TOKEN = r"[A-Za-z0-9!#$%&'*+.^_`|~-]+"
"""What HTTP allows as the name of a header, a cookie or a media type."""
NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class UnsupportedError(Exception):
    """A part of the document cannot be used. The message says why."""


def as_node(value: object) -> Node:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def is_true(value: object) -> bool:
    return value is True or (isinstance(value, str) and value.lower() in ("true", "yes"))


def as_number(value: object) -> int | float | None:
    if isinstance(value, str) and NUMBER.fullmatch(value):
        return int(value) if value.lstrip("+-").isdigit() else float(value)
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def essence(media: str) -> str:
    """A media type without its parameters."""
    return media.partition(";")[0].strip().lower()


def is_json(media: str) -> bool:
    return essence(media).endswith(("/json", "+json"))


def is_media(text: str) -> bool:
    return re.fullmatch(rf"{TOKEN}/{TOKEN}( *;[ -~]*[!-~])?", text) is not None
