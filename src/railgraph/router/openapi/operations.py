"""Makes each operation of a document into one that the router can register."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

import httpx

from railgraph.router.openapi.arguments import Signature
from railgraph.router.openapi.bodies import Body
from railgraph.router.openapi.calls import Api, Call
from railgraph.router.openapi.parameters import VARIABLE, declared_in, parameters_of
from railgraph.router.openapi.responses import Responses
from railgraph.router.openapi.schemas import Converter
from railgraph.router.openapi.security import Settled
from railgraph.router.openapi.servers import address_of
from railgraph.router.openapi.shapes import properties_of
from railgraph.router.openapi.values import READS, Node, as_json, as_list, as_node, is_true
from railgraph.router.sources import Operation
from railgraph.tools.declaring import ToolEffect
from railgraph.tools.schemas import Schema, SchemaContract
from railgraph.tools.specs import ToolSpec

_EFFECTS: dict[str, ToolEffect] = {"GET": "read", "HEAD": "read", "DELETE": "destructive"}


@dataclass(frozen=True, slots=True)
class Entry:
    """An operation as the document lists it, with the item of its path."""

    method: str
    path: str
    item: Node
    node: Node

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    def text(self, key: str) -> str:
        value = self.node.get(key)
        return "" if value is None or not str(value).strip() else str(value)


class Builder:
    def __init__(
        self,
        api: Api,
        keys: Settled,
        key_names: Collection[str],
        settings: Collection[tuple[str, str, str]],
        is_eager: bool,
    ) -> None:
        """`keys` holds every credential, and `key_names` each API key that goes in a query.

        `settings` are what else is sent with each call. A plan holds only while they stay the same.
        """
        self._settings = settings
        self._api, self._keys, self._key_names, self._is_eager = api, keys, key_names, is_eager
        self._requests = Converter(api.shapes, "request")
        self._uploads = Converter(api.shapes, "upload")
        self._responses = Converter(api.shapes, "response")

    def build(
        self, name: str, entry: Entry, server: httpx.URL | None, settled: Settled
    ) -> Operation:
        shapes, method = self._api.shapes, entry.method
        declared = declared_in(shapes.document, entry.item, entry.node)
        # Some documents declare a key as a plain parameter, beside or instead of its scheme.
        settled = {key: value for key, value in self._keys.items() if key in declared} | settled
        template, fixed = _template(entry.path, declared)
        parameters = parameters_of(declared, template, {*settled, *(("query", k) for k in fixed)})
        body = self._body(entry)
        signature = Signature(method, template, parameters, body, shapes)
        schema = self._schema(signature, body)
        responses = Responses(entry.node.get("responses"), shapes, self._responses)
        if self._is_eager:  # other documents are read now, and never during a call
            responses.contracts()
        address = address_of(server).rstrip("/") if server else ""
        in_query = (key for place, key in (*declared, *settled) if place == "query")
        keys = frozenset(key.lower() for key in (*in_query, *fixed, *self._key_names))
        contract = SchemaContract(schema)
        call = Call(
            self._api,
            method,
            address,
            template,
            signature,
            contract,
            body,
            responses,
            settled,
            keys,
        )
        spec = ToolSpec(
            name,
            _description(entry),
            schema,
            call.parse,
            call.invoke,
            effect=_EFFECTS.get(method, "write"),
            idempotent=method in ("PUT", "DELETE"),
            secrets=self._api.redactor.forms,
        )
        styles = {argument: f"{p.place} {p.style}" for argument, p in signature.parameters.items()}
        how = as_json([styles, body.serialisation if body else None, self._settings])
        aliases = (entry.route, entry.text("summary").strip(), entry.text("operationId"))
        return Operation(
            spec,
            f"{method} {address}{template} {how}",
            responses.schema,
            tuple(alias for alias in dict.fromkeys(aliases) if alias and alias != name),
            tuple(map(str, as_list(entry.node.get("tags")))),
            signature.canonical,
        )

    def _body(self, entry: Entry) -> Body | None:
        shapes = self._api.shapes
        node = shapes.document.follow(entry.node.get("requestBody"))
        if not as_node(node.get("content")):
            return None
        body = Body(node, shapes)
        # Stripe gives each GET a form with no fields.
        is_empty = not body.is_required and not properties_of(shapes.reach(body.schema))
        return None if is_empty and entry.method in READS else body

    def _schema(self, signature: Signature, body: Body | None) -> Schema:
        converter = self._uploads if body and body.has_files else self._requests
        schema = converter.arguments(signature.schema())
        for name, text in signature.descriptions().items():
            if isinstance(text, str) and text:
                schema["properties"][name] = schema["properties"][name] | {"description": text}
        return schema


def _template(path: str, declared: Collection[tuple[str, str]]) -> tuple[str, list[str]]:
    """What follows the server's address, and the keys of the query that it fixes.

    Documents add a fragment or a query to a path in order to list it twice.
    """
    path, _, query = path.strip().partition("#")[0].partition("?")
    pairs = {unquote(pair.partition("=")[0]): pair for pair in query.split("&") if pair}
    pairs = {k: p for k, p in pairs.items() if not ("{" in p and ("query", k) in declared)}
    template = f"/{path.removeprefix('/')}?{'&'.join(pairs.values())}".removesuffix("?")
    pieces: list[Any] = VARIABLE.split(template)
    pieces[::2] = [quote(piece, safe="/?%:@!$&'()*+,;=") for piece in pieces[::2]]
    pieces[1::2] = [f"{{{name}}}" for name in pieces[1::2]]
    return "".join(pieces), list(pairs)


def _description(entry: Entry) -> str:
    texts = [entry.text(key).strip() for key in ("summary", "description")]
    shared = str(entry.item.get("summary") or entry.item.get("description") or entry.route)
    text = "\n\n".join(dict.fromkeys(filter(None, texts))) or shared
    return f"{text}\n\nDeprecated." if is_true(entry.node.get("deprecated")) else text
