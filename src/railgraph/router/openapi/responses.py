"""Turns a successful answer into a value, and finds the schema that it must fit."""

from __future__ import annotations

import json
import re
from typing import Any

from railgraph.core.contracts import MismatchError, brief
from railgraph.core.errors import ToolError
from railgraph.router.openapi.schemas import Converter
from railgraph.router.openapi.shapes import Shapes, properties_of
from railgraph.router.openapi.transport import Answer
from railgraph.router.openapi.values import (
    Node,
    UnsupportedError,
    as_node,
    essence,
    is_json,
    is_media,
)
from railgraph.tools.schemas import Schema, SchemaContract

_TEXT = re.compile(r"^text/|[/+-](xml|yaml|ndjson|jsonl|json-seq|javascript|sdp|urlencoded|jwt)$")
_UNLABELLED = ("", "text/plain", "text/html")  # what a server says when nobody has told it
# Documents seldom declare what `stream=true` is answered with.
_STREAM = re.compile(r"[/+-](event-stream|ndjson|jsonl|json-seq)$")


class _NotJson(SchemaContract):
    """For an answer that could not be read as the object or array that is declared."""

    def _validate(self, value: Any, *, strict: bool, by_name: bool | None = None) -> Any:
        given = "the answer is empty" if value is None else f"it is {brief(value, 80)}"
        raise MismatchError(f"the document declares JSON, but {given}")


_NOT_JSON = _NotJson({"not": {}})


class Responses:
    """The successes of one operation. A schema is converted when it is first needed."""

    def __init__(self, responses: object, shapes: Shapes, converter: Converter) -> None:
        declared = {status.upper(): one for status, one in as_node(responses).items()}
        # Beside a success, `default` describes the errors.
        successes = {status: declared[status] for status in sorted(declared) if status[:1] == "2"}
        self._content: dict[str, Node] = {}
        for status, one in (successes or {"2XX": declared.get("DEFAULT")}).items():
            try:
                content = as_node(shapes.document.follow(one).get("content"))
            except UnsupportedError:
                content = {}
            self._content[status] = {essence(media): held for media, held in content.items()}
        self._shapes, self._converter = shapes, converter
        self._contracts: dict[tuple[str, str], SchemaContract | None] = {}

    @property
    def accept(self) -> str:
        offered = dict.fromkeys(m for one in self._content.values() for m in one if is_media(m))
        offered.pop("*/*", None)
        best = [media for media in offered if is_json(media)][:1] or list(offered)
        return ", ".join([*best, "*/*;q=0.1"]) if best else "*/*"

    def schema(self) -> Schema | None:
        return next((one.schema for one in self.contracts() if one is not None), None)

    def contracts(self) -> list[SchemaContract | None]:
        return [self._contract(status, "application/json") for status in self._content]

    def read(self, answer: Answer, method: str) -> tuple[Any, SchemaContract | None]:
        if not answer.content and (method == "HEAD" or answer.status in (204, 205)):
            return None, None
        media = essence(answer.content_type)
        status = str(answer.status) if str(answer.status) in self._content else "2XX"
        offered = self._content.get(status, {})
        needs_json = not _STREAM.search(media) and self._is_structure(status)
        if not answer.content:
            return None, _NOT_JSON if needs_json else None
        is_expected = media in _UNLABELLED and media not in offered and any(map(is_json, offered))
        may_be_json = is_json(media) or is_expected or needs_json
        contract = self._contract(status, media) if may_be_json else None
        if may_be_json:
            try:
                return json.loads(answer.text.removeprefix("\ufeff")), contract
            except (ValueError, RecursionError):
                if is_json(media):
                    problem = f"the server answered {answer.status} with {media} that is not JSON"
                    raise ToolError(problem, answer.status, may_have_run=True) from None
        media = media or next(iter(offered), "")
        is_text = is_expected or _TEXT.search(media)
        return answer.text if is_text else answer.content, _NOT_JSON if needs_json else contract

    def _is_structure(self, status: str) -> bool:
        """Whether all that is declared for the status is a JSON object or array."""
        offered = self._content.get(status, {})
        if not offered or not all(is_json(one) and self._contract(status, one) for one in offered):
            return False
        schemas = [as_node(one).get("schema") for one in offered.values()]
        if types := self._shapes.types(*schemas) - {"null"}:
            return types <= {"object", "array"}
        return bool(properties_of(self._shapes.reach(*schemas)))

    def _contract(self, status: str, media: str) -> SchemaContract | None:
        offered = self._content.get(status, {})
        fitting = [media, *filter(is_json, offered), "application/*", "*/*"]
        key = status, next((one for one in fitting if one in offered), "")
        if key not in self._contracts:
            try:
                schema = self._converter.standalone(as_node(offered.get(key[1])).get("schema"))
            except (UnsupportedError, RecursionError):  # the call is still worth making
                schema = {}
            is_usable = schema and schema.get("format") != "binary"
            self._contracts[key] = SchemaContract(schema) if is_usable else None
        return self._contracts[key]
