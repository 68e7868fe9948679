"""Connects to an MCP server, and lists its tools as operations."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence

from railgraph.core.errors import ConfigError, ToolError
from railgraph.router.mcp.targets import target_of
from railgraph.router.sources import Listing


def load_mcp(
    server: str | Sequence[str],
    publish: Callable[[Listing], None],
    *,
    headers: Mapping[str, str] | None = None,
    env: Mapping[str, str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    trust_hints: bool = False,
    timeout: float = 30.0,
    max_response: int = 10_000_000,
) -> Listing:
    """The tools of the server at a URL, or of the one that a command starts.

    `timeout` bounds connecting and listing. `publish` is given each later listing, on another
    thread. With `trust_hints`, the server is believed when it calls a tool a read or idempotent.
    """
    target = target_of(server, headers, env, cwd)
    for name, value in (("timeout", timeout), ("max_response", max_response)):
        if not isinstance(value, int | float) or not 0 < value < math.inf:
            raise ConfigError(f"`{name}` must be a positive number, not {value!r}")
    try:
        from railgraph.router.mcp.servers import Server
    except ImportError as error:
        command = '`pip install ".[mcp]"` in a checkout of railgraph'
        raise ConfigError(f"MCP servers need the `mcp` extra: run {command}") from error

    source = Server(target, publish, trust_hints, timeout, max_response)
    try:
        return source.start()
    except BaseException as error:
        source.close()
        if isinstance(error, ToolError):
            raise ConfigError(str(error)) from None
        raise
