"""A server across its sessions: keeps its list of tools current, and makes their calls."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from railgraph.core.contracts import MismatchError
from railgraph.core.drivers import DeadlineError
from railgraph.core.errors import ToolError
from railgraph.core.secrets import redact
from railgraph.router.mcp import definitions
from railgraph.router.mcp.background import Background
from railgraph.router.mcp.definitions import Json
from railgraph.router.mcp.results import data_of, scrubbed
from railgraph.router.mcp.sessions import Session
from railgraph.router.mcp.targets import Target
from railgraph.router.sources import Listing, Operation
from railgraph.tools.schemas import SchemaContract
from railgraph.tools.specs import Arguments, Invocation, ToolSpec

_LEAST_BUFFER = 10_000_000  # a small `max_response` is no limit on a list of tools
_PAUSE = 0.2  # a server may announce a change each time that it is asked for its list


class Server:
    """Its coroutines run on the background loop, which alone touches its state."""

    def __init__(
        self,
        target: Target,
        publish: Callable[[Listing], None],
        trust_hints: bool,
        timeout: float,
        max_response: int,
    ) -> None:
        self._target, self._publish, self._trust_hints = target, publish, trust_hints
        self._timeout, self._max_response = timeout, max_response
        self._session: Session | None = None
        self._follower: asyncio.Task[None] | None = None
        self._listing = Listing(())
        self._listed_text = ""
        self._terms: dict[str, dict[str, str]] = {}
        self._lock = asyncio.Lock()
        # A list answers the doubts that were raised before it was asked for.
        self._doubts, self._answered = 0, 0
        self._background = Background(target.label, self._wind_down)

    def start(self) -> Listing:
        self._background.wait(self._refresh)
        return self._listing

    def close(self) -> None:
        self._background.close()

    def _wind_down(self) -> None:
        if self._session is not None:
            self._session.stop()
        if self._follower is not None:
            self._follower.cancel()

    def _on_change(self) -> None:
        self._doubts += 1
        if self._follower is None or self._follower.done():
            self._follower = asyncio.create_task(self._follow())

    async def _follow(self) -> None:
        """List again for the sake of new plans. Only a call starts a server that has died."""
        with contextlib.suppress(ToolError):
            while self._answered < self._doubts and self._session and not self._session.is_over:
                await self._refresh()
                await asyncio.sleep(_PAUSE)

    async def _refresh(self) -> Session:
        """A live session, whose tools have been listed since the last doubt."""
        self._background.check_open()
        if self._session is None or self._session.is_over:
            self._doubts += 1
            most = max(int(self._max_response), _LEAST_BUFFER)
            self._session = Session(self._target, self._timeout, most, self._on_change)
        session, doubts = self._session, self._doubts
        if self._answered >= doubts:
            return session
        deadline = asyncio.get_running_loop().time() + self._timeout
        await session.ready()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(deadline), self._lock:
                if self._answered < doubts:  # callers that wait together share one list
                    doubts = self._doubts
                    self._adopt(await session.list_tools(), session.version)
                    self._answered = doubts
                return session
        text = f"{self._target.label} did not list its tools within `timeout`, {self._timeout:g} s"
        raise ToolError(text, is_transient=True)

    async def _connected(self) -> Session:
        """As `_refresh`. Listing may be what shows that an old session is lost, and is no call."""
        was_live = self._session is not None and not self._session.is_over
        try:
            try:
                return await self._refresh()
            except ToolError as error:
                is_lost = error.may_have_run and error.is_transient and error.status is None
                if not (was_live and self._session and (is_lost or self._session.is_over)):
                    raise
            return await self._refresh()
        except ToolError as error:
            error.may_have_run = False
            raise

    def _adopt(self, tools: list[Any], version: str) -> None:
        if (text := json.dumps(tools)) == self._listed_text:
            return
        given = [tool.get("name") if isinstance(tool, dict) else None for tool in tools]
        names = [n if n and isinstance(n, str) else f"#{at}" for at, n in enumerate(given, 1)]
        counts, secrets = Counter(names), self._target.secrets
        usable, unsupported = {}, {}
        for name, tool in zip(names, tools, strict=True):
            if counts[name] > 1:
                unsupported[name] = f"the server lists {counts[name]} tools with this name"
            elif problem := definitions.problem_of(tool, version):
                unsupported[name] = redact(problem, secrets)[:400]
            else:
                usable[name] = scrubbed(tool, secrets, is_schema=True)
        self._terms = {name: definitions.terms_of(tool) for name, tool in usable.items()}
        operations = [self._operation(name, tool) for name, tool in usable.items()]
        self._listing = Listing(operations, unsupported, self.close)
        is_first, self._listed_text = not self._listed_text, text
        if not is_first:
            self._publish(self._listing)

    def _operation(self, name: str, tool: Json) -> Operation:
        terms, hints = self._terms[name], definitions.hints_of(tool)
        effect = definitions.effect_of(tool, self._trust_hints)
        inner = definitions.unwrapped(tool.get("outputSchema"))
        output = tool.get("outputSchema") if inner is None else inner
        names = SchemaContract(definitions.names_only(tool["inputSchema"]))
        values = SchemaContract(tool["inputSchema"])
        background = self._background

        def call(asked: Invocation) -> Callable[[], Any]:
            return functools.partial(self._call, name, terms, asked, is_wrapped=inner is not None)

        async def ainvoke(asked: Invocation) -> Any:
            return await asyncio.wrap_future(background.submit(call(asked)))

        spec = ToolSpec(
            name,
            tool.get("description") or "",
            tool["inputSchema"],
            parse=lambda given: values.parse(names.parse(_sendable(given))),
            invoke=lambda asked: background.wait(call(asked)),
            ainvoke=ainvoke,
            output=None if output is None else SchemaContract(output),
            effect=effect,
            idempotent=self._trust_hints and "idempotent" in hints,
            secrets=self._target.secrets,
            drift=lambda: background.wait(lambda: self._drift(name, terms, effect == "read")),
        )
        title = tool.get("title") or (tool.get("annotations") or {}).get("title")
        # With the hints in it, a plan also notices the change of one that was not trusted.
        binding = " ".join(["mcp", self._target.binding, name, *hints])
        return Operation(spec, binding, lambda: output, (title,) if title else ())

    async def _drift(self, name: str, terms: dict[str, str], is_read: bool) -> str | None:
        if not is_read:  # many servers never announce a change
            self._doubts += 1
        await self._connected()
        if change := self._change(name, terms):
            self._publish(self._listing)  # it may have come before the first was registered
        return change

    def _change(self, name: str, terms: dict[str, str]) -> str | None:
        if reason := self._listing.unsupported.get(name):
            return f"`{name}` can no longer be called: {reason}"
        if (now := self._terms.get(name)) is None:
            return f"the server no longer lists `{name}`"
        changed = " and ".join(term for term in terms if terms[term] != now[term])
        return f"the server has changed the {changed} of `{name}`" if changed else None

    async def _call(
        self, name: str, terms: dict[str, str], asked: Invocation, *, is_wrapped: bool
    ) -> Any:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(asked.timeout):
                session = await self._connected()
                if change := self._change(name, terms):  # since the gate looked
                    raise ToolError(f"the call was not made: {change}")
                try:
                    result = await session.call(name, asked.arguments)
                    return data_of(result, self._target, self._max_response, is_wrapped=is_wrapped)
                except ToolError:
                    self._doubts += 1  # a failure may be the only sign of a change or a restart
                    raise
        raise DeadlineError(f"{self._target.label} did not answer within {asked.timeout:g} s")


def _sendable(given: Arguments) -> Arguments:
    try:
        json.dumps(given, ensure_ascii=False).encode()
    except UnicodeEncodeError:  # in the SDK, it would end the session for every caller
        raise MismatchError("a text has a lone surrogate, which cannot be sent") from None
    return given
