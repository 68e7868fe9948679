"""Lists the operations of an OpenAPI document, and says why any of them cannot be called."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter
from collections.abc import Iterator, Mapping

import httpx

from railgraph.core.drivers import in_thread
from railgraph.core.errors import ConfigError, ToolError, reason_of
from railgraph.router.openapi.calls import Api
from railgraph.router.openapi.documents import MOST_BYTES, Document, Source, is_url
from railgraph.router.openapi.operations import Builder, Entry
from railgraph.router.openapi.redaction import Redactor
from railgraph.router.openapi.security import (
    Credentials,
    Settled,
    secrets_of,
    settings_of,
    settled_by,
    settled_headers,
)
from railgraph.router.openapi.servers import address_of, origin_of, server_of, url_of
from railgraph.router.openapi.shapes import Shapes
from railgraph.router.openapi.transport import Request, Transport
from railgraph.router.openapi.values import METHODS, Node, UnsupportedError, as_node
from railgraph.router.sources import Listing

_FETCH_SECONDS = 30.0


def load_openapi(
    source: Source,
    *,
    base_url: str | None = None,
    headers: Mapping[str, str] | None = None,
    credentials: Mapping[str, str | tuple[str, str]] | None = None,
    max_response: int = 10_000_000,
    validate_output: bool = True,
    remote_refs: bool = False,
) -> Listing:
    """The operations of a document that is given as a path, an http(s) URL or a mapping.

    `credentials` maps the name of a security scheme to a token, a key or (user, password).
    `max_response` is in bytes, after decompression. Only with `remote_refs` is a `$ref` to
    another file or URL followed.
    """
    base = None if base_url is None else url_of(base_url)
    if base_url is not None and base is None:
        raise ConfigError("base_url must be a whole URL, such as 'https://api.example.com/v1'")
    if type(max_response) is not int or max_response < 1:
        raise ConfigError(f"max_response must be a positive number of bytes, not {max_response!r}")
    if not isinstance(headers or {}, Mapping) or not isinstance(credentials or {}, Mapping):
        raise ConfigError("`headers` and `credentials` must each map a name to its value")
    configured = (settled_by(base) if base else {}) | settled_headers(headers or {})
    transport = Transport()
    # The connections that fetched the document are let go. The first call makes new ones.
    with contextlib.closing(transport):
        fetch = functools.partial(_fetch, transport, base, configured)
        document = Document(source, fetch, remote_refs)
        schemes = _schemes(document)
        keys = Credentials(schemes, credentials or {})
        redactor = Redactor([*secrets_of(configured, schemes), *keys.secrets])
        api = Api(Shapes(document), transport, redactor, max_response, validate_output)
        in_query = [str(one.get("name")) for one in schemes.values() if one.get("in") == "query"]
        builder = Builder(api, keys.all(), in_query, settings_of(configured, schemes), remote_refs)
        unsupported: dict[str, str] = {}
        entries = list(_entries(document, unsupported))
        # A document that has schemes and never says where they apply means everywhere.
        is_silent = not any(
            "security" in one for one in (document.root, *(e.node for e in entries))
        )
        usual = server_of(document.root.get("servers"), document.location)
        named = url_of(source) if is_url(source) else usual
        is_guarded = not base and (headers or credentials) and (is_url(source) or remote_refs)
        if is_guarded and (problem := _unnamed(usual, named)):
            raise ConfigError(problem)
        operations = []
        for name, entry in zip(_names(entries), entries, strict=True):
            try:
                own = entry.node.get("servers") or entry.item.get("servers")
                server = base or (server_of(own, document.location) if own else usual)
                if is_guarded and (problem := _unnamed(server, named)):
                    raise UnsupportedError(problem)
                security = entry.node.get("security", document.root.get("security"))
                settled = configured | (keys.all() if is_silent else keys.meeting(security))
                operations.append(builder.build(name, entry, server, settled))
            except Exception as error:  # however one is malformed, the others are still of use
                unsupported[name] = _reason(error)
    return Listing(operations, unsupported, transport.close)


def _fetch(
    transport: Transport, base: httpx.URL | None, configured: Settled, where: str
) -> tuple[bytes, str]:
    if (url := url_of(where)) is None:
        raise ConfigError("the document's URL is malformed")
    is_api = base is not None and origin_of(base) == origin_of(url)
    own = settled_by(url)
    redactor = Redactor([*secrets_of(configured, {}), *secrets_of(own, {})])
    settled = (configured if is_api else {}) | {k: v for k, v in own.items() if k[0] != "query"}
    accept = {"Accept": "application/json, application/yaml, */*;q=0.1"}
    request = Request("GET", url.copy_with(userinfo=b""), accept)
    try:
        # httpx times each read, and not all of them together.
        answer = in_thread(
            lambda: transport.exchange(request, settled, redactor, _FETCH_SECONDS, MOST_BYTES)
        ).result(_FETCH_SECONDS)
    except TimeoutError:
        problem = f"{address_of(url)} took more than {_FETCH_SECONDS:g} s"
    except ToolError as error:
        problem = str(error).removesuffix(" (max_response)")
        if error.status in (401, 403) and not is_api:
            problem += "; `headers` are sent for it only if base_url has the same origin"
    else:
        return answer.content, address_of(answer.url)
    raise ConfigError(f"cannot fetch the document: {problem}")


def _unnamed(server: httpx.URL | None, named: httpx.URL | None) -> str | None:
    """Whoever serves a document must not choose who gets the user's credentials."""
    if server is None or (named is not None and origin_of(server) == origin_of(named)):
        return None
    problem = f"the document would have your headers and credentials sent to {origin_of(server)}"
    return f"{problem}; if you trust that, pass base_url={address_of(server)!r}"


def _schemes(document: Document) -> dict[str, Node]:
    found = {}
    with contextlib.suppress(UnsupportedError):
        components = document.follow(document.root.get("components"))
        for name, scheme in document.follow(components.get("securitySchemes")).items():
            with contextlib.suppress(UnsupportedError):
                found[name] = document.follow(scheme)
    return found


def _entries(document: Document, unsupported: dict[str, str]) -> Iterator[Entry]:
    def followed(name: str, value: object) -> Node | None:
        try:
            if not isinstance(value, dict | None):
                raise UnsupportedError("the document gives no mapping for it")
            return document.follow(value)
        except (UnsupportedError, RecursionError) as error:
            unsupported[name] = _reason(error)
            return None

    for path, value in (followed("paths", document.root.get("paths")) or {}).items():
        item = {} if path.startswith("x-") else followed(path, value) or {}
        listed = {key: one for key, one in item.items() if key.lower() in METHODS}
        for method, one in listed.items():
            if (node := followed(f"{method.upper()} {path}", one)) is not None:
                yield Entry(method.upper(), path, item, node)
        for method in as_node(item.get("additionalOperations")):
            unsupported[f"{method} {path}"] = "its method is not one of OpenAPI 3.1"


def _names(entries: list[Entry]) -> list[str]:
    """No operation keeps an id that clashes, so reordering the document cannot swap two."""
    names = [entry.text("operationId") or entry.route for entry in entries]
    for is_last in (False, True):
        counts = Counter(names)
        names = [
            name if counts[name] == 1 else f"{name} ({index if is_last else entry.route})"
            for index, (name, entry) in enumerate(zip(names, entries, strict=True), 1)
        ]
    return names


def _reason(error: Exception) -> str:
    is_known = isinstance(error, UnsupportedError)
    return str(error) if is_known else f"its description is malformed ({reason_of(error)})"
