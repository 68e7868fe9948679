"""Opens the pipes or the HTTP client, and notes what the SDK would not pass on."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import IO, Any, TextIO, cast

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from railgraph.core.secrets import redact
from railgraph.router.mcp.targets import Target

_MOST_STDERR = 1_000_000


@dataclass(slots=True, repr=False)
class Exchange:
    """What came back for one request."""

    result: dict[str, Any] = field(default_factory=dict)
    """As it was sent: the SDK's own models drop what they do not know."""
    refusal: httpx2.Response | None = None
    is_too_large: bool = False


EXCHANGE: ContextVar[Exchange] = ContextVar("railgraph_mcp_exchange")
"""The SDK sends each request in the context of the task that made it."""


class Transport:
    """`most` bounds the bytes of one HTTP message that are held in memory."""

    def __init__(self, target: Target, most: int) -> None:
        self._target, self._most = target, most
        self._stderr: IO[bytes] | None = None
        self._last_words = ""

    def open(self) -> contextlib.AbstractAsyncContextManager[tuple[Any, Any]]:
        return self._http() if self._target.url else self._stdio()

    def last_words(self) -> str:
        """The end of what the process has written to its standard error."""
        if self._stderr is not None:
            self._stderr.seek(max(self._stderr.seek(0, os.SEEK_END) - 50_000, 0))
            text = self._stderr.read().decode(errors="replace")
            self._last_words = redact(text, self._target.secrets).strip()[-2000:]
        return self._last_words

    def trim(self) -> None:
        """Keep a talkative server from filling the disk."""
        if self._stderr is not None and self._stderr.seek(0, os.SEEK_END) > _MOST_STDERR:
            self._stderr.truncate(0)

    @contextlib.asynccontextmanager
    async def _stdio(self) -> AsyncIterator[tuple[Any, Any]]:
        (program, *arguments), env = self._target.command, dict(self._target.env)
        how = StdioServerParameters(command=program, args=arguments, env=env, cwd=self._target.cwd)
        with tempfile.TemporaryFile("a+b", buffering=0) as self._stderr:
            try:
                async with stdio_client(how, cast(TextIO, self._stderr)) as streams:
                    yield streams
            finally:
                self.last_words()
                self._stderr = None

    @contextlib.asynccontextmanager
    async def _http(self) -> AsyncIterator[tuple[Any, Any]]:
        # The SDK follows a redirect only within the origin. Callers set the time limits.
        headers = httpx2.Headers({"accept-encoding": "identity"})  # so that bytes can be counted
        headers.update(self._target.headers)
        hooks = {"response": [self._note]}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=None, event_hooks=hooks) as client,
            streamable_http_client(
                self._target.url,
                http_client=client,
                max_sse_event_size=self._most,
                keep_open_on_network_error=True,  # one broken request must not end the others
            ) as streams,
        ):
            yield streams

    async def _note(self, response: httpx2.Response) -> None:
        exchange = EXCHANGE.get(Exchange())
        if response.is_error or "text/event-stream" not in response.headers.get("content-type", ""):
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _Bounded(response.stream, self._most, exchange)
        if response.request.method == "POST":
            exchange.refusal = response if response.is_error else None
            if response.is_error:
                await response.aread()


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, most: int, exchange: Exchange) -> None:
        self._stream, self._left, self._exchange = stream, most, exchange

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._left -= len(chunk)
            if self._left < 0:
                self._exchange.is_too_large = True
                raise httpx2.ReadError("the response is too large")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
