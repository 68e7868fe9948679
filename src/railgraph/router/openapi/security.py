"""Works out which configured headers and credentials a request carries, and which are secret."""

from __future__ import annotations

import base64
import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias
from urllib.parse import parse_qsl

import httpx

from railgraph.core.errors import ConfigError
from railgraph.core.names import suggest
from railgraph.router.openapi.parameters import AUTHORIZATION, key_of
from railgraph.router.openapi.values import CONTROL, TOKEN, Node, as_list, as_node
from railgraph.router.secrecy import is_credential, secrets_of_login

Settled: TypeAlias = dict[tuple[str, str], str]
"""Values by their place and name. No argument can replace one."""


def settled_by(url: httpx.URL) -> Settled:
    """What a URL holds besides an address."""
    pairs = parse_qsl(url.query.decode(), keep_blank_values=True)
    found = {("query", name): value for name, value in pairs}
    return found | {AUTHORIZATION: _basic(url.username, url.password)} if url.userinfo else found


def settled_headers(headers: Mapping[str, str]) -> Settled:
    found: Settled = {}
    for name, value in headers.items():
        if not isinstance(name, str) or not re.fullmatch(TOKEN, name):
            raise ConfigError("a key of `headers` is no header's name; write {'X-Name': 'value'}")
        value = _one_line(value, f"the header `{name}`")
        if name.lower() == "cookie":
            pairs = (pair.strip().partition("=") for pair in value.split(";"))
            found |= {("cookie", cookie): held for cookie, _, held in pairs if cookie}
        else:
            found[key_of("header", name)] = value
    return found


def secrets_of(settled: Settled, schemes: Mapping[str, Node]) -> Iterator[str]:
    keys = {_key_of(scheme) for scheme in schemes.values()}
    for (place, name), value in settled.items():
        kind, _, token = value.partition(" ")
        if (place, name) in keys or is_credential(name, value):
            yield token.strip() if token and kind.isalpha() else value
        if kind.lower() == "basic":
            with contextlib.suppress(ValueError):
                pair = base64.b64decode(token).decode()
                user, _, password = pair.partition(":")
                yield from (pair, *secrets_of_login(user, password))


def settings_of(settled: Settled, schemes: Mapping[str, Node]) -> list[tuple[str, str, str]]:
    """The place, name and value of all that is no credential, such as a tenant."""
    return sorted(
        (place, name.lower(), value)
        for (place, name), value in settled.items()
        if not any(secrets_of({(place, name): value}, schemes))
    )


class Credentials:
    def __init__(self, schemes: Mapping[str, Node], given: Mapping[str, Any]) -> None:
        self._placed: dict[str, Settled] = {}
        self.secrets: list[str] = []
        for name, value in given.items():
            if name not in schemes:
                hint = suggest(str(name), schemes, "its schemes are")
                other = "A header can also be given in `headers`."
                raise ConfigError(f"the document has no security scheme `{name}`; {hint} {other}")
            self._placed[name] = _placed(name, schemes[name], value)
            self.secrets += secrets_of(self._placed[name], schemes)

    def meeting(self, security: object) -> Settled:
        """The first alternative that is met in full, or else what there is of one."""
        choices = [list(as_node(choice)) for choice in as_list(security)]
        usable = [names for names in choices if any(name in self._placed for name in names)]
        best = min(usable, key=lambda names: not self._placed.keys() >= set(names), default=[])
        return {key: value for name in best for key, value in self._placed.get(name, {}).items()}

    def all(self) -> Settled:
        return self.meeting([dict.fromkeys(self._placed)])


def _key_of(scheme: Node) -> tuple[str, str]:
    if str(scheme.get("type")).lower() != "apikey":
        return AUTHORIZATION
    return key_of(str(scheme.get("in")).lower(), str(scheme.get("name", "")))


def _placed(name: str, scheme: Node, value: Any) -> Settled:
    what, kind = f"the credential for `{name}`", str(scheme.get("type")).lower()
    word = str(scheme.get("scheme", "bearer")).capitalize() if kind == "http" else "Bearer"
    if word == "Basic":
        pair = value.split(":", 1) if isinstance(value, str) else value
        if not isinstance(pair, tuple | list) or [type(one) for one in pair] != [str, str]:
            raise ConfigError(f"{what} must be a pair of strings, (user, password)")
        return {AUTHORIZATION: _basic(*pair)}
    if not (token := _one_line(value, what)):
        raise ConfigError(f"{what} is empty")
    place, key = _key_of(scheme)
    is_named = place == "query" or (place in ("header", "cookie") and re.fullmatch(TOKEN, key))
    if kind == "apikey" and is_named:
        if place == "cookie" and ";" in token:
            raise ConfigError(f"{what} is one cookie's value, so it cannot hold a semicolon")
        return {(place, key): token}
    if kind in ("http", "oauth2", "openidconnect") and word.isalnum() and word != "Digest":
        return {AUTHORIZATION: f"{word} {token.removeprefix(f'{word} ')}"}
    known = "an API key, a bearer token and basic authentication are"
    raise ConfigError(f"the security scheme `{name}` is not supported; {known}")


def _one_line(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise ConfigError(f"{what} must be a string, not `{type(value).__name__}`")
    if CONTROL.search(value := value.strip()):  # one that was read from a file ends in a newline
        raise ConfigError(f"{what} cannot hold a line break or a control code")
    return value


def _basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
