"""The one model call: limit, send, retry, check the finish reason, validate, repair, record."""

from __future__ import annotations

import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Protocol

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage

from railgraph.core.contracts import Contract, MismatchError
from railgraph.core.drivers import DeadlineError, Driver, TaskDriver
from railgraph.core.errors import InvalidReplyError, ProviderError, RailgraphError, node_of
from railgraph.core.events import EventKind
from railgraph.core.journaling import ABSENT, Journaled
from railgraph.core.limit import Limit
from railgraph.core.spans import Span, Traced, now
from railgraph.core.standins import STAND_IN
from railgraph.core.usage import Usage
from railgraph.models import (
    clients,
    failures,
    history,
    marks,
    replies,
    showing,
    structured,
    transcripts,
)
from railgraph.models.local import LocalModel
from railgraph.models.marks import Layout
from railgraph.models.meter import Meter, estimate
from railgraph.models.model import Chat, Model, Request
from railgraph.models.pacing import Claim, Size
from railgraph.models.prefixes import Prompt

REPAIRS = 2
_MOST_OUTPUT = ("max_completion_tokens", "max_output_tokens", "max_tokens")
_Record = Callable[[tuple[str, ...], Usage], None]


class Caller(Journaled, Traced, Protocol):
    """The node on whose behalf a call is made. Its methods may be called from any thread."""

    @property
    def driver(self) -> Driver: ...

    @property
    def slots(self) -> Limit:
        """The run's limit on work at a time."""

    @property
    def meter(self) -> Meter: ...

    @property
    def path(self) -> tuple[str, ...]: ...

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


class Dialogue:
    """A model's replies to one caller, numbered so that a resumed run is given the same ones."""

    def __init__(self, model: Model, caller: Caller) -> None:
        self._model, self.caller = model, caller
        self._stand_in = STAND_IN.get()
        self._replaced: list[int] = []
        self.number = 0
        self.layout = Layout()
        self._invalid: list[int] = []
        self._mending: dict[str, Any] = {}
        """What the next call repairs."""

    @property
    def model(self) -> Model:
        return self._model if self._stand_in is None else self._stand_in.model(self.caller)

    def opening(self, request: Request, prompt: Prompt) -> HumanMessage:
        """The first message of the requests from now on."""
        self.layout = marks.layout_of(self.model, request, prompt)
        return HumanMessage(prompt.text)

    async def reply(self, request: Request, messages: Sequence[BaseMessage]) -> AIMessage:
        self.number += 1
        while self.caller.recall(f"reply {self.number} given up") is not ABSENT:
            self._replaced.append(self.number)
            self.number += 1
        model, caller, mending, self._mending = self.model, self.caller, self._mending, {}
        if (kept := caller.recall(slot := f"reply {self.number}")) is not ABSENT:
            return AIMessage(**kept)
        facts = showing.facts_of(model, request) | mending | {"number": self.number}
        facts |= {"replaces": [*self._replaced]} if self._replaced else {}
        with caller.calling("model", model.name, slot, facts) as span, showing.failing(span):
            if span is not None:
                caller.show_prompt(span, lambda: showing.prompt_of(request, messages))
            if self._stand_in is None:
                message = await send(model, request, messages, self.layout, caller, span)
            else:
                message = self._stand_in.reply(caller, request, messages)
            await caller.keep(slot, fields := transcripts.settled(message, messages), "reply")
        return AIMessage(**fields)

    def falls_back(self, request: Request, error: ProviderError) -> bool:
        """Whether the provider refused the schema, which from now on goes in the prompt."""
        is_native = request.form.sent is not None and not request.instructions
        if not (is_native and failures.rejects_schema(error)):
            return False
        self.caller.emit("model_retry", text=f"{error}; the schema goes in the prompt", seconds=0.0)
        structured.fall_back(self.model, request)
        return True

    @property
    def repairs(self) -> int:
        return len(self._invalid)

    def went_on(self) -> None:
        """The replies so far have led to something, so they stand."""
        self._invalid.clear()

    async def repair(self, request: Request, text: str, problem: str) -> list[BaseMessage]:
        """The turns that ask for the last reply again, or an error if that was done enough."""
        model, form, problem = self.model, request.form, self.model.redact(problem)
        self._invalid.append(self.number)
        if self.repairs > REPAIRS:
            await self.give_up(self._invalid)
            raise InvalidReplyError(
                f"`{model.name}` gave no valid {form.output.name} "
                f"after {REPAIRS} repairs: {problem}",
                model.redact(text),
            )
        self.caller.emit("model_retry", text=f"the reply is not valid: {problem}", seconds=0.0)
        self._mending = {"repair": self.repairs, "problem": problem}
        demand = f"That reply is not valid: {problem}\n\nGive the whole answer again, corrected."
        # A server that ignores the native schema has not shown it to the model yet.
        if form.sent is not None and not request.instructions and self.repairs == 1:
            demand += f" {structured.instructions(form.sent)}"
        # Providers reject a turn that is empty or ends in white space.
        return [AIMessage(text.strip() or "(nothing)"), HumanMessage(demand)]

    async def give_up(self, numbers: Iterable[int]) -> None:
        """Have a resumed run ask again, where these replies would only fail it again."""
        for number in numbers:
            await self.caller.keep(f"reply {number} given up", True)


async def ask(model: Model, prompt: str | Prompt, output: Contract, caller: Caller) -> Any:
    """The model's answer to `prompt`, as a value of the output type."""
    dialogue = Dialogue(model, caller)
    repairs: list[BaseMessage] = []
    lead = None
    while True:
        request = structured.request_for(dialogue.model, output)
        if request.instructions != lead:
            lead = request.instructions
            opening = dialogue.opening(request, Prompt.of(prompt).after(lead))
        try:
            message = await dialogue.reply(request, [opening, *repairs])
        except ProviderError as error:
            if not dialogue.falls_back(request, error):
                raise
            continue
        text = str(message.text if request.form.sent is None else replies.text_of(message))
        try:
            return request.form.read(text)
        except MismatchError as error:
            problem = str(error)
        repairs += await dialogue.repair(request, text, problem)


async def send(
    model: Model,
    request: Request,
    messages: Sequence[BaseMessage],
    layout: Layout,
    caller: Caller,
    span: Span | None,
) -> AIMessage:
    """One whole reply."""
    for member in clients.members(model.chat):
        if isinstance(member, LocalModel):  # before the slots and the timeout: it may take minutes
            await caller.driver.call(member.load)
    claim = Claim(_size(model, request, messages, caller))
    messages = marks.marked(model, request, messages, layout)
    attempts = 0
    while True:
        attempts += 1
        async with (
            _in_order(model, layout, caller),
            _admitted(model, messages, claim, caller) as record,
        ):
            exchange = _Exchange(request.chat, messages, caller, span)
            outcome = await _attempt(model, exchange, caller, request, record)
            if isinstance(outcome, Exception):  # before its place passes to another call
                model.pace.hold(failures.hold_after(outcome))
        if isinstance(outcome, AIMessage):
            return outcome
        # A local model would spend the same time on the same tokens again.
        hopeless = model.dialect == "local" and isinstance(outcome, DeadlineError)
        if attempts > model.retries or hopeless or not failures.is_transient(outcome):
            raise failures.give_up(outcome, model, attempts)
        wait = failures.wait_after(outcome, attempts)
        caller.emit("model_retry", text=(why := failures.describe(outcome, model)), seconds=wait)
        if span is not None:
            retry = {"error": why, "type": type(outcome).__name__, "wait": wait, "time": now()}
            span.note(retries=[*span.facts.get("retries", ()), retry])
        await caller.driver.sleep(wait)


def _size(model: Model, request: Request, messages: Sequence[BaseMessage], caller: Caller) -> Size:
    if not model.pace.counts_tokens:
        return Size()
    prompt = estimate(request.preamble) + sum(map(history.size, messages))
    most = next((n for n in clients.option(model.chat, *_MOST_OUTPUT) if isinstance(n, int)), None)
    # OpenAI counts a request as at least its `max_tokens`.
    return Size(
        node_of(caller.path), prompt, most, most if most and model.dialect == "openai" else 0
    )


def _in_order(
    model: Model, layout: Layout, caller: Caller
) -> contextlib.AbstractAsyncContextManager[None]:
    if model.prefixes is None or layout.prefix is None:
        return contextlib.nullcontext()
    return model.prefixes.writing(layout.prefix, caller.driver)


@contextlib.asynccontextmanager
async def _admitted(
    model: Model, messages: Sequence[BaseMessage], claim: Claim, caller: Caller
) -> AsyncIterator[_Record]:
    """Hold a place in the budget, with the model and in the run, at a time that the rates allow."""
    prompt = "".join(message.text for message in messages)
    with contextlib.ExitStack() as held:
        await _acquire(caller.meter.limits(node_of(caller.path), prompt), caller, held)
        while (counted := await _start(model, claim, caller, held)) is None:
            caller.check_running()

        def record(path: tuple[str, ...], usage: Usage) -> None:
            counted(path, usage)
            model.pace.settle(claim, usage)

        yield record


async def _start(
    model: Model, claim: Claim, caller: Caller, held: contextlib.ExitStack
) -> _Record | None:
    """Add the places to `held`, or give None if the rates no longer allow a call once they are had.

    A request is counted at the moment that it can leave, or those that had queued for a place would
    leave in a burst. So a call never waits for a place in the line, nor in the line with a place.
    """
    # The run's comes last, so that calls queueing for a slow model leave it to other work.
    missing = [model.limit, caller.slots]
    with contextlib.ExitStack() as places:

        def leave() -> _Record | None:
            caller.check_running()
            record = places.enter_context(caller.meter.calling())
            if not model.pace.take(claim):
                return None
            held.push(places.pop_all())
            return record

        if not model.pace.is_open:
            async with model.pace.turn(claim, caller.driver, caller.check_running):
                while missing and missing[0].try_acquire():
                    places.callback(missing.pop(0).release)
                if not missing:
                    return leave()
        await _acquire(missing, caller, places)
        return leave()


async def _acquire(limits: Iterable[Limit], caller: Caller, held: contextlib.ExitStack) -> None:
    for limit in limits:
        caller.check_running()
        await caller.driver.acquire(limit)
        held.callback(limit.release)


async def _attempt(
    model: Model, exchange: _Exchange, caller: Caller, request: Request, record: _Record
) -> AIMessage | Exception:
    """A failed request is returned: raised, it would stay attached to the error that we report."""
    # Only between the chunks of a stream can a local model be told to stop.
    streams = request.streams and (caller.wants_tokens or model.dialect == "local")
    # A stream that LangChain joins itself has its cut arguments completed, and the cut hidden.
    streams = streams or (request.has_tools and clients.streams_anyway(model.chat))
    work = exchange.stream if streams else exchange.invoke
    awork = exchange.astream if streams else exchange.ainvoke
    awaits = isinstance(caller.driver, TaskDriver) and clients.can_await(model.chat)
    started = time.perf_counter()
    if exchange.span is not None:
        exchange.span.facts["sent"] = now()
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
            record(caller.path, exchange.account(exchange.merged(), model))
        caller.check_running()
        return outcome
    record(caller.path, usage := exchange.account(outcome, model))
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

    def __init__(
        self, chat: Chat, messages: Sequence[BaseMessage], caller: Caller, span: Span | None
    ) -> None:
        self.messages, self.span = list(messages), span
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

    def account(self, reply: AIMessage, model: Model) -> Usage:
        usage = replace(replies.usage_of(reply, self.messages), cost=replies.cost_of(reply, model))
        if (span := self.span) is not None:
            span.usage = (span.usage or Usage()) + usage
            showing.note_reply(span, reply)
        return usage

    def _take(self, chunk: Any) -> None:
        if self._caller.is_abandoned:  # after a failure elsewhere, the reply is still kept
            self._caller.check_running()
        self.chunks.append(chunk := replies.as_chunk(chunk))
        if chunk.text and self._caller.wants_tokens:
            self._caller.emit("token", text=str(chunk.text))
