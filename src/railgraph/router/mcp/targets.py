"""Where a server is, and which parts of the way to it are credentials."""

from __future__ import annotations

import base64
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, unquote_plus, urlsplit

from railgraph.core.errors import ConfigError
from railgraph.core.secrets import redact, secrets_in
from railgraph.router.bindings import digest
from railgraph.router.secrecy import is_credential, secrets_of_login, spellings

_FORMS = (
    'give an http(s) URL, such as "https://example.com/mcp", or a command as a list, such as '
    '["python", "server.py"]; no shell is used'
)
_SECRET_NAME = re.compile(
    r"key|token|secret|passw|passphrase|authorization|credential"
    r"|[_-]pwd$|(^|(?<!-no)[_-])(pat|pass|creds?|auth([_-]header)?)$",  # plain PWD is a folder
    re.I,
)
_BEARER = re.compile(r"\bBearer +([\w.~+/=-]+)", re.I)
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+\n[\t -~]*", re.ASCII)


@dataclass(frozen=True, slots=True, repr=False)
class Target:
    """Either a `url` or a `command`."""

    label: str
    """Names the server in a message."""
    binding: str
    secrets: tuple[str, ...]
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    command: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None


def target_of(
    server: str | Sequence[str],
    headers: Mapping[str, str] | None,
    env: Mapping[str, str] | None,
    cwd: str | os.PathLike[str] | None,
) -> Target:
    """No message repeats what was given, since a credential may be anywhere in it."""
    if isinstance(server, str):
        if env or cwd:
            raise ConfigError("`env` and `cwd` are for a command; with a URL, use `headers`")
        return _remote(server, _texts("headers", headers))
    parts: Sequence[Any] = server if isinstance(server, Sequence) else ()
    if not parts or not all(isinstance(part, str | os.PathLike) for part in parts):
        raise ConfigError(f"this is no MCP server: {_FORMS}")
    if headers:
        raise ConfigError("`headers` are for a URL; with a command, use `env`")
    return _local(list(map(os.fspath, parts)), _texts("env", env), os.fspath(cwd or ""))


def _remote(url: str, headers: dict[str, str]) -> Target:
    try:
        parts = urlsplit(url)
        is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_url = False
    if not is_url:
        raise ConfigError(f"this text is no MCP server: {_FORMS}")
    headers = {name: value.strip() for name, value in headers.items()}
    found, settings = [], []
    for name, value in headers.items():
        if not _HEADER.fullmatch(f"{name}\n{value}"):
            problem = "needs a plain name, and a value that is one line of ASCII"
            raise ConfigError(f"the header `{name.partition(':')[0]}` {problem}")
        found += (held := _header_secrets(name, value))
        settings += [] if held else [(name.lower(), value)]
    if "@" in parts.netloc:
        user, password = parts.username or "", parts.password or ""
        found += secrets_of_login(user, password)
        found += secrets_of_login(unquote(user), unquote(password))
        found.append(base64.b64encode(unquote(f"{user}:{password}").encode()).decode())
    for pair in parts.query.split("&"):
        found += [value := pair.split("=", 1)[-1], unquote(value), unquote_plus(value)]
    # Some hosts put the credential in the path, so only its digest is shown.
    origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    binding = f"{origin} {digest(json.dumps([parts.path, sorted(settings)]))}"
    return Target(f"the MCP server at {origin}", binding, spellings(found), url, headers)


def _local(command: list[str], env: dict[str, str], cwd: str) -> Target:
    flags = list(_flags(command))
    found = [value for name, value in (*env.items(), *flags) if _SECRET_NAME.search(name)]
    for text in (*env.values(), *command):
        found += [*secrets_in({"": text}), *_BEARER.findall(text)]
    for flag, text in flags:
        if flag in ("-H", "--header", "--headers"):
            name, _, value = text.partition(":")
            found += _header_secrets(name.strip(), value.strip())
    secrets = spellings([*found, *(value.removeprefix("Bearer ") for value in found)])
    program = os.path.basename(command[0].partition(" -")[0])
    shown = [redact(part, secrets) for part in command]
    binding = f"{program} {digest(json.dumps([cwd, *shown]))}"
    # A server that is started again must not follow this process into another folder.
    folder = os.path.abspath(cwd)
    if not os.path.isdir(folder):
        raise ConfigError(f"`cwd` must be a folder, and {folder} is none")
    label = f"the MCP server run by `{program}`"
    return Target(label, binding, secrets, command=command, env=env, cwd=folder)


def _header_secrets(name: str, value: str) -> list[str]:
    if not is_credential(name, value):
        return []
    cookies = value.split(";") if name.lower() == "cookie" else []
    # Also without "Bearer".
    return [value, value.rpartition(" ")[2], *(pair.partition("=")[2] for pair in cookies)]


def _flags(command: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each `--name value` and `name=value`."""
    for part, following in zip(command, [*command[1:], ""], strict=True):
        name, equals, value = part.partition("=")
        if equals or (name.startswith("-") and not following.startswith("-")):
            yield name, value if equals else following


def _texts(option: str, given: Mapping[str, str] | None) -> dict[str, str]:
    for name, value in (given or {}).items():
        if not isinstance(name, str) or not isinstance(value, str):
            raise ConfigError(f"`{option}[{name!r}]` must be text, not {type(value).__name__}")
    return dict(given or {})
