"""The forms in which an argument gives a file. None of them names a local file."""

from __future__ import annotations

import base64
import mimetypes
from typing import Any, NamedTuple

from railgraph.core.contracts import MismatchError, brief
from railgraph.router.openapi.values import is_media
from railgraph.tools.schemas import Schema

BINARY = "application/octet-stream"

_FIELDS = ("text", "base64", "filename", "content_type")
FILE: Schema = {
    "description": "A file's content, not its path.",
    "anyOf": [
        {"type": "string"},
        {
            "type": "object",
            "properties": {name: {"type": "string"} for name in _FIELDS},
            "oneOf": [{"required": ["text"]}, {"required": ["base64"]}],
            "additionalProperties": False,
        },
    ],
}


class File(NamedTuple):
    filename: str | None
    content: bytes
    content_type: str


def is_file(value: object) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, str)
    has_fields = all(name in _FIELDS and isinstance(held, str) for name, held in value.items())
    return has_fields and ("text" in value) != ("base64" in value)


def file_of(value: Any, name: str, declared: str = "") -> File:
    """`declared` is the document's media type, which may be a list or a wildcard."""
    given = {"text": value} if isinstance(value, str) else value
    try:
        encoded = "".join(given.get("base64", "").split())
        content = base64.b64decode(encoded, validate=True)
    except ValueError:
        raise MismatchError(f"{name}: its `base64` is not Base64; give text as `text`") from None
    filename = given.get("filename") or name
    exact = declared if is_media(declared) and "*" not in declared else None
    media = given.get("content_type") or exact or mimetypes.guess_type(filename)[0] or BINARY
    if not is_media(media):
        raise MismatchError(f"{name}: {brief(media)} is no media type, such as 'image/png'")
    return File(filename, content or given.get("text", "").encode(), media)
