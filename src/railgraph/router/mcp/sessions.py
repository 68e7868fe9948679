"""One session with a server, from its handshake until it is lost or stopped."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import copy
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import anyio
from mcp import Client, ClientSession
from mcp.client.subscriptions import SubscriptionLost
from mcp_types import Implementation, PaginatedRequestParams
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from railgraph.core import waits
from railgraph.core.errors import ToolError
from railgraph.router.mcp.definitions import Json, protocol_problem
from railgraph.router.mcp.failures import failure_of, is_forgotten
from railgraph.router.mcp.targets import Target
from railgraph.router.mcp.transports import EXCHANGE, Exchange, Transport

_MOST_PAGES = 2_000
_MOST_TOOLS = 100_000
_SUBSCRIBING = 2.0  # a proxy that buffers streams holds the acknowledgement back for ever
_STEADY = 10.0


class Session:
    """Lives on the background loop. `on_change` is called when its tools may have changed."""

    def __init__(
        self, target: Target, timeout: float, most: int, on_change: Callable[[], None]
    ) -> None:
        self.version = ""
        self._target, self._on_change = target, on_change
        self._transport = Transport(target, most)
        self._client: ClientSession | ToolError = ToolError(f"{target.label} was closed")
        self._settled, self._ended = asyncio.Event(), asyncio.Event()
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + timeout)
        # The SDK's contexts must be left by the task that entered them, which no caller outlives.
        self._task = asyncio.create_task(self._live(), context=contextvars.Context())

    @property
    def is_over(self) -> bool:
        return self._settled.is_set() and (self._ended.is_set() or self._scope.cancel_called)

    def stop(self) -> None:
        self._scope.cancel()

    async def list_tools(self) -> list[Any]:
        """Every entry of every page, as the server sent it."""
        tools: list[Any] = []
        cursors: dict[str | None, None] = {None: None}
        while len(cursors) <= _MOST_PAGES and len(tools) <= _MOST_TOOLS:
            page = await self._page(next(reversed(cursors)))
            tools += page["tools"]
            if not (cursor := page.get("nextCursor")):
                return tools
            if cursor in cursors:
                raise ToolError(f"{self._target.label} repeats a cursor, so its list has no end")
            cursors[cursor] = None
        count = f"{len(tools):,} tools on {len(cursors) - 1:,} pages"
        raise ToolError(f"{self._target.label} has listed {count}, and its list has no end")

    async def call(self, name: str, arguments: Json) -> Json:
        # `Client.call_tool` would send the call again after some answers. This never does.
        return await self._ask(lambda to: to.call_tool(name, arguments, allow_input_required=True))

    async def ready(self) -> ClientSession:
        await self._settled.wait()
        if isinstance(self._client, ToolError):
            raise copy.copy(self._client)
        return self._client

    async def _page(self, cursor: str | None) -> Json:
        params = PaginatedRequestParams(cursor=cursor)
        return await self._ask(lambda to: to.list_tools(params=params))

    async def _ask(self, send: Callable[[ClientSession], Awaitable[object]]) -> Json:
        client = await self.ready()
        self._transport.trim()
        EXCHANGE.set(exchange := Exchange())
        try:
            await send(client)
            return exchange.result
        except Exception as error:
            failure = failure_of(error, exchange, self._target, self._transport.last_words())
        if is_forgotten(exchange):
            self.stop()
        raise failure  # outside the handler, so it has no context that holds a credential

    async def _live(self) -> None:
        error: BaseException = TimeoutError()
        EXCHANGE.set(exchange := Exchange())
        with self._scope:
            # Some older servers exit when the first message is the newer protocol's probe.
            for mode in ("auto", "legacy"):
                self._ended.clear()
                try:
                    await self._converse(mode)
                except Exception as caught:
                    error = caught
                if self._settled.is_set() or self._target.url or not self._ended.is_set():
                    break
        if not self._settled.is_set():
            self._client = failure_of(error, exchange, self._target, self._transport.last_words())
        self._ended.set()
        self._settled.set()

    async def _converse(self, mode: str) -> None:
        client = Client(
            self._streams(),
            mode=mode,
            client_info=Implementation(name="railgraph", version="1"),
            middleware=[self._keep_result],
            validate_tool_results=False,  # the gate does, and it fetches no `$ref`
            cache=None,
        )
        async with client, anyio.create_task_group() as group:
            self.version = client.protocol_version
            tools = client.server_capabilities.tools
            if self.version in MODERN_PROTOCOL_VERSIONS and tools and tools.list_changed:
                group.start_soon(self._subscribe, client, subscribed := asyncio.Event())
                with anyio.move_on_after(_SUBSCRIBING):
                    await subscribed.wait()
            self._scope.deadline = float("inf")
            self._client = client.session
            self._settled.set()
            try:
                await self._ended.wait()
            finally:
                self._ended.set()  # after a crash, stopping the process may still take seconds
            group.cancel_scope.cancel()

    async def _subscribe(self, client: Client, subscribed: asyncio.Event) -> None:
        """The newer protocol announces changes only on request, and replays none."""
        EXCHANGE.set(Exchange())
        failures = 0
        while True:
            began = anyio.current_time()
            with contextlib.suppress(Exception):
                async with client.listen(tools_list_changed=True) as changes:
                    if self._settled.is_set():
                        self._on_change()
                    subscribed.set()
                    with contextlib.suppress(SubscriptionLost):
                        async for _ in changes:
                            pass  # `_streams` has seen it
                self._on_change()
            subscribed.set()
            failures = 1 if anyio.current_time() - began > _STEADY else failures + 1
            await anyio.sleep(waits.wait_after(failures, None))

    @contextlib.asynccontextmanager
    async def _streams(self) -> AsyncIterator[tuple[Any, Any]]:
        """Watches what arrives, to know of a change or an exit before the next call is made."""

        async def relay() -> None:
            with inward, contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for item in reading:
                    method = getattr(getattr(item, "message", None), "method", None)
                    if method == "notifications/tools/list_changed":
                        self._on_change()
                    await inward.send(item)
                self._ended.set()

        async with self._transport.open() as (reading, writing), anyio.create_task_group() as group:
            inward, relayed = anyio.create_memory_object_stream[Any]()
            group.start_soon(relay)
            with inward, relayed:
                yield relayed, writing
            group.cancel_scope.cancel()

    async def _keep_result(self, message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        EXCHANGE.get(Exchange()).result = result = await send(message)
        if message.method != "tools/list" or not isinstance(tools := result.get("tools"), list):
            return result
        # The SDK would refuse the whole page for one malformed tool.
        return result | {"tools": [t for t in tools if not protocol_problem(t, self.version)]}
