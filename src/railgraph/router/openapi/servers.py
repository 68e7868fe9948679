"""Decides which server an operation's requests go to."""

from __future__ import annotations

from urllib.parse import urljoin

import httpx

from railgraph.router.openapi.documents import is_url
from railgraph.router.openapi.parameters import VARIABLE
from railgraph.router.openapi.values import as_list, as_node


def url_of(text: object) -> httpx.URL | None:
    """`None`, unless it is a whole http or https URL."""
    try:
        url = httpx.URL(str(text).strip())
        is_whole = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16
    except (httpx.InvalidURL, ValueError):
        return None
    return url if is_whole else None


def origin_of(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def address_of(url: httpx.URL) -> str:
    """The URL without its user, password and query, where a credential may be."""
    return origin_of(url) + url.raw_path.decode().partition("?")[0]


def server_of(servers: object, location: str) -> httpx.URL | None:
    """The first that is usable. A relative one starts from the URL of the document."""
    for server in as_list(servers) or [{"url": "/"}]:
        node = as_node(server)
        text = str(node.get("url", server))
        for name, variable in as_node(node.get("variables")).items():
            values = [as_node(variable).get("default"), *as_list(as_node(variable).get("enum"))]
            if known := [value for value in values if value is not None]:
                text = text.replace(f"{{{name}}}", str(known[0]))
        if is_url(location) and not is_url(text):
            text = urljoin(location, text)
        if not VARIABLE.search(text) and (url := url_of(text)):
            return url
    return None
