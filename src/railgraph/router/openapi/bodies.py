"""Chooses the media type of an operation's body, and writes a value in it."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from typing import Any

import httpx

from railgraph.core.contracts import MismatchError
from railgraph.router.openapi.files import BINARY, File, file_of, is_file
from railgraph.router.openapi.shapes import Shapes, is_binary, properties_of
from railgraph.router.openapi.styles import Style, escaped, nested, text_of
from railgraph.router.openapi.values import (
    Node,
    as_json,
    as_list,
    as_node,
    essence,
    is_json,
    is_media,
    is_true,
)

_JSON, _FORM = "application/json", "application/x-www-form-urlencoded"
_KINDS = ("json", "form", "multipart", "text", "raw")


class Format:
    """One of the media types in which an operation takes its body."""

    def __init__(self, media: str, node: Node, shapes: Shapes) -> None:
        self.media, self.schema, self._shapes = media, node.get("schema", {}), shapes
        self.encoding = {name: as_node(v) for name, v in as_node(node.get("encoding")).items()}
        bare, types = essence(media), shapes.types(self.schema)
        is_raw = any(map(is_binary, shapes.parts(self.schema)))
        self.properties = properties_of(shapes.reach(self.schema))
        if is_json(media) or (bare in ("*/*", "application/*") and not is_raw and self.schema):
            self.kind, self.media = "json", _JSON if "*" in media else media
        elif (bare == _FORM or bare.startswith("multipart/")) and types <= {"object", "null"}:
            self.kind = "form" if bare == _FORM else "multipart"
            self.schema = self.schema if types or self.properties else {"type": "object"}
        elif types and types <= {"string", "number", "integer", "boolean"} and not is_raw:
            self.kind = "text"
        else:  # such as XML, whose schema describes what the text means and not the text
            self.kind = "raw"
            self.schema = {"format": "binary", "description": f"The content, as {bare}."}
        self._styles = {
            name: Style.of(name, encoding, "form")
            for name, encoding in self.encoding.items()
            if encoding.keys() & {"style", "explode", "allowReserved"}
        }

    @property
    def rank(self) -> tuple[int, bool, bool]:
        # Beside other patch formats, a JSON Patch is given their schema, which it does not fit.
        return _KINDS.index(self.kind), essence(self.media) != _JSON, "json-patch" in self.media

    def takes_file(self, name: str) -> bool:
        reach = self._shapes.reach(*self.properties.get(name, ()))
        items = self._shapes.reach(*(part.get("items") for part in reach))
        return any(map(is_binary, [*reach, *items]))

    def write(self, value: Any) -> tuple[bytes, str]:
        """The content and its `Content-Type`."""
        value = self._shapes.tidied(value, [self.schema])
        if self.kind == "json":
            return as_json(value).encode(), self.media
        if self.kind in ("text", "raw"):
            file = file_of(value if self.kind == "raw" else text_of(value), "body", self.media)
            return file.content, file.content_type
        if not isinstance(value, dict):
            raise MismatchError("body: a form must be an object")
        given = [(name, held) for name, held in value.items() if held is not None]
        if self.kind == "form":
            return "&".join(p for one in given for p in self._pairs(*one)).encode(), self.media
        parts: Any = [part for one in given for part in self._parts(*one)]
        boundary = secrets.token_hex(16)
        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
        content = httpx.Request("POST", "/", files=parts, headers=headers).read()
        media = f"{essence(self.media)}; boundary={boundary}"
        return content or f"--{boundary}--\r\n".encode(), media

    def _declared(self, name: str) -> str:
        return str(self.encoding.get(name, {}).get("contentType", ""))

    def _pairs(self, name: str, value: Any) -> list[str]:
        if name in self._styles:
            return self._styles[name].in_query(value)
        items = [as_json(value)] if is_json(self._declared(name)) else as_list(value)
        return [f"{escaped(name)}={escaped(item)}" for item in items]

    def _parts(self, name: str, value: Any) -> Iterator[tuple[str, Any]]:
        declared, style = self._declared(name), self._styles.get(name)
        if style and style.kind == "deepObject":
            yield from ((key, (None, text_of(held))) for key, held in nested(name, value))
            return
        if style and not style.explode and isinstance(value, list) and not self.takes_file(name):
            value = ",".join(map(text_of, value))
        # OpenAPI 3.1 describes a file by a schema with no type.
        is_untyped = not self._shapes.types(*self.properties.get(name, ()))
        for item in as_list(value):
            if is_file(item) and (self.takes_file(name) or (is_untyped and isinstance(item, dict))):
                yield name, file_of(item, name, "" if declared == BINARY else declared)
            elif isinstance(item, dict | list):
                yield name, File(None, as_json(item).encode(), _JSON)
            else:
                yield name, (None, text_of(item), declared if is_media(declared) else None)


class Body:
    """Where an operation takes JSON or an upload, a call is an upload if it gives a file."""

    def __init__(self, node: Node, shapes: Shapes) -> None:
        formats = [
            Format(media if is_media(media) else "*/*", as_node(one), shapes)
            for media, one in node["content"].items()
        ]
        self._shapes = shapes
        self._usual = min(formats, key=lambda one: one.rank)
        uploads = (f for f in formats if f.kind == "multipart")
        self._upload = next((f for f in uploads if any(map(f.takes_file, f.properties))), None)
        self.is_required = is_true(node.get("required"))
        self.description = node.get("description")
        self.has_files = self._upload is not None or self._usual.kind in ("multipart", "raw")
        self.serialisation = [
            (one.media, one.encoding) for one in (self._usual, self._upload) if one
        ]
        self.schema = self._usual.schema
        if self._upload and self._upload.schema != self.schema:
            self.schema = {"anyOf": [self.schema, self._upload.schema]}

    def write(self, value: Any) -> tuple[bytes, str]:
        if self._upload and any(self._is_upload(*one) for one in as_node(value).items()):
            return self._upload.write(value)
        return self._usual.write(value)

    def _is_upload(self, name: str, value: Any) -> bool:
        usual = self._usual
        is_text = "string" in self._shapes.types(*usual.properties.get(name, ()))
        if isinstance(value, str) and is_text and not usual.takes_file(name):  # such as a URL
            return False
        is_expected = self._upload is not None and self._upload.takes_file(name)
        return is_expected and any(map(is_file, as_list(value)))
