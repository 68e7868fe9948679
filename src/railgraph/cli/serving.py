"""`serve`: the control server for one machine, and the socket on which any server listens."""

from __future__ import annotations

import importlib.util
import ipaddress
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from railgraph.cli.locating import locate, shown
from railgraph.cli.requests import Request
from railgraph.cli.status import Status
from railgraph.cli.storage import prepare_default
from railgraph.cli.targets import Target, load
from railgraph.cli.terminal import Terminal
from railgraph.control.keys import list_keys
from railgraph.core.errors import ConfigError

_GRACE_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Serving:
    host: str
    port: int
    rate: int
    max_body: int


def serve(
    terminal: Terminal, target: Target, models: Mapping[str, str], db: str | None, how: Serving
) -> Status:
    if not importlib.util.find_spec("fastapi"):
        command = '`pip install ".[server]"` in a checkout of railgraph'
        raise ConfigError(f"`serve` needs the package `fastapi`; run {command}.")
    from railgraph.control.app import make_app
    from railgraph.control.door import Limits
    from railgraph.control.service import Service

    here = Path.cwd()  # the module may change it
    loaded = load(target, models)
    location = locate(loaded.db if db is None else db, here, loaded.home)
    service = Service(loaded.checked, location.text)
    with listening(how.host, how.port) as listener:
        if location.is_default:
            prepare_default(service.db)
        if all(key.revoked for key in list_keys(service.db)):
            request = Request(target, {}, location.text, None, None)
            lead = "It has no key yet, so it refuses every request. To make one"
            terminal.note(request.advice(lead, request.command("keys", ["create", "NAME"])))
        host, port = listener.getsockname()[:2]
        if not ipaddress.ip_address(host).is_loopback:
            terminal.note("Keys cross the network as plain text; put a TLS proxy in front of it.")
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        terminal.note(f"serving {service.about.machine} at {url}, with {shown(service.db)}")
        answer_on(listener, make_app(service, Limits(how.rate, how.max_body)), _GRACE_SECONDS)
    return Status.COMPLETED


def answer_on(listener: socket.socket, app: ASGIApp, grace: int) -> None:
    """Until a signal comes, after which the requests under way have `grace` seconds."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        server_header=False,
        lifespan="off",
        timeout_graceful_shutdown=grace,
    )
    uvicorn.Server(config).run([listener])


def listening(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        raise ConfigError(f"cannot listen on {host}, port {port}: {error}") from None
    # asyncio sets this only on sockets of its own making. Without it each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
