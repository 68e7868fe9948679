"""The one model call: limit, send, retry, check the finish reason, validate, repair, record."""

from __future__ import annotations

import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from typing import Any, Protocol

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage

from railgraph.core import hints
from railgraph.core.contracts import Contract, MismatchError
from railgraph.core.drivers import DeadlineError, Driver, TaskDriver
from railgraph.core.errors import InvalidReplyError, ProviderError, RailgraphError
from railgraph.core.events import EventKind
from railgraph.core.limit import Limit
from railgraph.core.usage import Usage
from railgraph.models import clients, failures, replies, structured
from railgraph.models.local import LocalModel
from railgraph.models.meter import Meter
from railgraph.models.model import Chat, Model, Request

REPAIRS = 2


class Caller(Protocol):
    """The node on whose behalf a call is made. Its methods may be called from any thread."""

    @property
    def driver(self) -> Driver: ...

    @property
    def slots(self) -> Limit:
        """The run's limit on work at a time."""

    @property
    def meter(self) -> Meter: ...

    @property
    def node(self) -> str: ...

    @property
    def wants_tokens(self) -> bool: ...

    @property
    def is_abandoned(self) -> bool:
        """Whether whoever started the run has left."""

    def emit(
        self,
        kind: EventKind,
        *,
        text: str = "",
        usage: Usage | None = None,
        seconds: float | None = None,
    ) -> None: ...

    def check_running(self) -> None:
        """Raise if the run is being stopped."""


async def ask(model: Model, prompt: str, output: Contract, caller: Caller) -> Any:
    """The model's answer to `prompt`, as a value of the output type."""
    request = structured.request_for(model, output)
    try:
        return await _converse(model, prompt, request, caller)
    except ProviderError as error:
        is_native = request.form.sent is not None and not request.instructions
        if not (is_native and failures.rejects_schema(error)):
            raise
        caller.emit("model_retry", text=f"{error}; the schema goes in the prompt", seconds=0.0)
    return await _converse(model, prompt, structured.fall_back(model, request), caller)


async def _converse(model: Model, prompt: str, request: Request, caller: Caller) -> Any:
    form = request.form
    opening = f"{prompt}\n\n{request.instructions}" if request.instructions else prompt
    messages: list[BaseMessage] = [HumanMessage(opening)]
    for repairs in range(REPAIRS + 1):
        message = await send(model, request.chat, messages, caller, streams=request.streams)
        text = message.text if form.sent is None else replies.text_of(message)
        try:
            return form.read(str(text))
        except MismatchError as error:
            problem = model.redact(str(error))
        if repairs < REPAIRS:
            caller.emit("model_retry", text=f"the reply is not valid: {problem}", seconds=0.0)
            demand = (
                f"That reply is not valid: {problem}\n\nGive the whole answer again, corrected."
            )
            # A server that ignores the native schema has not shown it to the model yet.
            if form.sent is not None and not request.instructions and repairs == 0:
                demand += f" {structured.instructions(form.sent)}"
            # Providers reject a turn that is empty or ends in white space.
            messages = [*messages, AIMessage(text.strip() or "(nothing)"), HumanMessage(demand)]
    raise InvalidReplyError(
        f"`{model.name}` gave no valid `{hints.show(form.output.hint)}` "
        f"after {REPAIRS} repairs: {problem}",
        model.redact(text),
    )


async def send(
    model: Model,
    chat: Chat,
    messages: Sequence[BaseMessage],
    caller: Caller,
    *,
    streams: bool = True,
) -> AIMessage:
    """One whole reply from `chat`, which is the model with whatever is bound to it."""
    for member in clients.members(model.chat):
        if isinstance(member, LocalModel):  # before the slots and the timeout: it may take minutes
            await caller.driver.call(member.load)
    attempts = 0
    while True:
        attempts += 1
        async with _admitted(model, messages, caller):
            outcome = await _attempt(model, _Exchange(chat, messages, caller), caller, streams)
        if isinstance(outcome, AIMessage):
            return outcome
        # A local model would spend the same time on the same tokens again.
        hopeless = model.dialect == "local" and isinstance(outcome, DeadlineError)
        if attempts > model.retries or hopeless or not failures.is_transient(outcome):
            raise failures.give_up(outcome, model, attempts)
        wait = failures.wait_after(outcome, attempts)
        caller.emit("model_retry", text=failures.describe(outcome, model), seconds=wait)
        await caller.driver.sleep(wait)


@contextlib.asynccontextmanager
async def _admitted(
    model: Model, messages: Sequence[BaseMessage], caller: Caller
) -> AsyncIterator[None]:
    """Hold a place in the budget, with the model and in the run.

    The run's comes last, so that calls queueing for a slow model leave it to other work.
    """
    prompt = "".join(message.text for message in messages)
    with contextlib.ExitStack() as held:
        for limit in (*caller.meter.limits(caller.node, prompt), model.limit, caller.slots):
            caller.check_running()
            await caller.driver.acquire(limit)
            held.callback(limit.release)
        caller.check_running()
        caller.meter.check()
        yield


async def _attempt(
    model: Model, exchange: _Exchange, caller: Caller, streams: bool
) -> AIMessage | Exception:
    """A failed request is returned: raised, it would stay attached to the error that we report."""
    # Only between the chunks of a stream can a local model be told to stop.
    streams = streams and (caller.wants_tokens or model.dialect == "local")
    work = exchange.stream if streams else exchange.invoke
    awork = exchange.astream if streams else exchange.ainvoke
    awaits = isinstance(caller.driver, TaskDriver) and clients.can_await(model.chat)
    started = time.perf_counter()
    outcome: AIMessage | Exception
    try:
        result = await caller.driver.within(model.timeout, work, awork if awaits else None)
        outcome = replies.as_message(result)
    except Exception as error:
        if isinstance(error, RailgraphError) and not isinstance(error, ProviderError):
            raise
        outcome = replies.message_in(error) or error
    finally:
        exchange.abandoned = True
    if isinstance(outcome, Exception):
        if exchange.chunks:  # the part that was streamed has been paid for
            caller.meter.record(caller.node, replies.usage_of(exchange.merged(), exchange.messages))
        caller.check_running()
        return outcome
    usage = replies.usage_of(outcome, exchange.messages)
    caller.meter.record(caller.node, usage)
    caller.emit(
        "model_replied", text=model.name, usage=usage, seconds=time.perf_counter() - started
    )
    try:
        replies.check_finished(outcome, model)
    except ProviderError as error:
        return error
    return outcome


class _Exchange:
    """One request, in each of LangChain's four ways. Callbacks come from the ambient config."""

    def __init__(self, chat: Chat, messages: Sequence[BaseMessage], caller: Caller) -> None:
        self.messages = list(messages)
        self.chunks: list[AIMessageChunk] = []
        self.abandoned = False
        self._chat = chat
        self._caller = caller

    def invoke(self) -> Any:
        return self._chat.invoke(self.messages)

    async def ainvoke(self) -> Any:
        return await self._chat.ainvoke(self.messages)

    def stream(self) -> AIMessage:
        for chunk in self._chat.stream(self.messages):
            if self.abandoned:  # a thread cannot be cancelled, so it outlives its timeout
                break
            self._take(chunk)
        return self.merged()

    async def astream(self) -> AIMessage:
        stream: Any = self._chat.astream(self.messages)
        async with contextlib.aclosing(stream):
            async for chunk in stream:
                self._take(chunk)
        return self.merged()

    def merged(self) -> AIMessage:
        first, *rest = self.chunks or [AIMessageChunk(content="")]
        return first + rest

    def _take(self, chunk: Any) -> None:
        if self._caller.is_abandoned:  # after a failure elsewhere, the reply is still kept
            self._caller.check_running()
        self.chunks.append(chunk := replies.as_chunk(chunk))
        if chunk.text and self._caller.wants_tokens:
            self._caller.emit("token", text=str(chunk.text))
