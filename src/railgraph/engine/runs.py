"""The state of one run, and of each place in it where work is done."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NoReturn

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from railgraph.core.answers import Answer, Pending, Question
from railgraph.core.codec import Codec
from railgraph.core.drivers import Driver
from railgraph.core.errors import (
    ConfigError,
    ConflictError,
    NodeError,
    RailgraphError,
    StoppedError,
    StorageError,
    node_of,
    reason_of,
)
from railgraph.core.events import Event, EventKind
from railgraph.core.journaling import ABSENT, EntryKind
from railgraph.core.limit import Limit
from railgraph.core.secrets import redact, secrets_in
from railgraph.core.settings import Settings
from railgraph.core.spans import CALL, Span, SpanKind
from railgraph.core.standins import STAND_IN, StandIn
from railgraph.core.usage import Usage
from railgraph.engine.durable.answering import answer_key
from railgraph.engine.tracing.steps import in_call
from railgraph.engine.tracing.tracer import Tracer
from railgraph.models.meter import Meter
from railgraph.runs.audit import Audit
from railgraph.runs.journal import Journal
from railgraph.runs.records import Entry
from railgraph.tools.records import ToolCall

if TYPE_CHECKING:
    from railgraph.engine.forks.anchors import Anchors

_NO_TYPES = Codec()
_UNWATCHED = contextlib.nullcontext()
_SIGNAL_SECONDS = 0.05


def key_at(place: str, slot: str) -> str:
    text = f"{place} {slot}".encode(errors="backslashreplace")
    return hashlib.blake2b(text, digest_size=16).hexdigest()


@dataclass(slots=True)
class Run:
    """What all the steps of one run share."""

    id: str
    driver: Driver
    slots: Limit
    meter: Meter
    context: Mapping[str, Any]
    listener: Callable[[Event], None] | None
    settings: Settings
    is_abandoned: bool = False
    is_left: bool = False
    """Its caller went away before it ended."""
    pending: dict[str, Pending] = field(default_factory=dict)
    editors: dict[str, str] = field(default_factory=dict)
    """For each question of railgraph's own, the name of what checks an `Edit`."""
    relayed: dict[str, Pending] = field(default_factory=dict)
    """The questions of pipelines that its nodes have invoked."""
    tool_calls: dict[str, ToolCall] = field(default_factory=dict)
    codec: Codec = _NO_TYPES
    journal: Journal | None = None
    broken: RailgraphError | None = None
    """Why the journal can take no more. No handler of the user's may go on after that."""
    saver: BaseCheckpointSaver[Any] | None = None
    shared_saver: BaseCheckpointSaver[Any] | None = None
    """The user's own, which a graph that a node invokes inherits."""
    namespace: str = ""
    epoch: str = field(default_factory=lambda: uuid.uuid4().hex)
    """The same when the run is resumed, and new after `update_state` or a replay."""
    shortfall: str = ""
    """Why the agent at its root stopped before it had finished."""
    audit: Audit = field(default_factory=Audit)
    """Of the machine at its root."""
    tracer: Tracer | None = None
    anchors: Anchors | None = None
    """Of a fork: the steps that it takes over from its origin."""
    stand_in: StandIn | None = field(default_factory=STAND_IN.get)

    @property
    def writes_at_once(self) -> bool:
        """Whether what is kept goes straight to a database."""
        return self.journal is not None and self.journal.write is not None

    def halt(self, error: RailgraphError) -> NoReturn:
        self.broken = self.broken or error
        raise StoppedError("the run was stopped") from error

    def calls_in_order(self) -> list[ToolCall]:
        """Each conversation's calls together, in the order in which its model asked for them."""
        calls = list(self.tool_calls.values())
        places = {path: place for place, path in enumerate(dict.fromkeys(c.path for c in calls))}
        # A node that is called again has the same path, and its turns begin again.
        order = sorted(range(len(calls)), key=lambda at: places[calls[at].path])
        runs = itertools.groupby((calls[at] for at in order), lambda call: (call.path, call.turn))
        return [call for _, turn in runs for call in sorted(turn, key=lambda call: call.index)]


@dataclass(slots=True)
class Group:
    """Work that is stopped together. Once it is, nothing new starts within it."""

    parent: Group | None = None
    stopped: bool = False

    def check(self) -> None:
        group: Group | None = self
        while group is not None:
            if group.stopped:
                raise StoppedError("the run was stopped")
            group = group.parent


@dataclass(frozen=True, slots=True)
class Site:
    """A place in a run: a node, or one item, variant or pass of it.

    It is a model's `Caller`, and a gate's `Host`.
    """

    run: Run
    group: Group
    path: tuple[str, ...] = ()
    write: Callable[[Any], None] | None = None
    """LangGraph's stream writer of the outermost graph, for a site in a nested one."""
    place: str = ""
    """Tells it from every other site of any run, and is the same when the run is resumed."""
    is_quiet: bool = False
    """It is left out of the run's events."""
    span: Span | None = None
    """The innermost around it, unless that is the run's own."""

    @property
    def driver(self) -> Driver:
        return self.run.driver

    @property
    def slots(self) -> Limit:
        return self.run.slots

    @property
    def meter(self) -> Meter:
        return self.run.meter

    @property
    def node(self) -> str:
        return node_of(self.path)

    @property
    def wants_tokens(self) -> bool:
        return self.run.listener is not None and not self.is_quiet

    @property
    def is_abandoned(self) -> bool:
        return self.run.is_abandoned

    @property
    def resources(self) -> Mapping[str, Any]:
        return self.run.context

    def at(self, *parts: str, mark: object = None) -> Site:
        """`mark` stands for the parts in the place, where they might not tell two sites apart."""
        place = f"{self.place}/{parts if mark is None else mark}"
        path = (*self.path, *parts)
        return Site(self.run, self.group, path, self.write, place, self.is_quiet, self.span)

    def within(self, span: Span) -> Site:
        return Site(self.run, self.group, self.path, self.write, self.place, self.is_quiet, span)

    def grouped(self) -> Site:
        return replace(self, group=Group(self.group))

    def check_running(self) -> None:
        self.group.check()
        if self.run.broken is not None:
            raise StoppedError("the run was stopped")

    async def confirm_failure(self) -> None:
        """Raise if the run is being interrupted, so that the failure is not stored as a result.

        Ctrl-C also kills a function's child processes, and its thread may hear of that first.
        """
        if self.run.writes_at_once:
            await self.driver.sleep(_SIGNAL_SECONDS)
            if self.run.is_abandoned:
                raise StoppedError("the run was stopped")

    def key(self, slot: str) -> str:
        """It has the form of LangGraph's ids of interrupts, so that a `Command` can name it."""
        return key_at(self.place, slot)

    def has(self, slot: str) -> bool:
        return self.run.journal is not None and self.key(slot) in self.run.journal.entries

    def recall(self, slot: str, codec: Codec | None = None) -> Any:
        entry = self.run.journal and self.run.journal.entries.get(self.key(slot))
        text = entry.data if entry else self.run.stand_in and self.run.stand_in.output(self, slot)
        return (codec or self.run.codec).loads(text) if text else ABSENT

    async def keep(
        self, slot: str, value: object, kind: EntryKind = "note", codec: Codec | None = None
    ) -> None:
        if (journal := self.run.journal) is None:
            return
        data, span, call = (codec or self.run.codec).dumps(value), self.span, CALL.get()
        owner = call if call is not None and call.parent is span else span
        entry = Entry(self.key(slot), data, kind, self.path, step=owner.id if owner else "")
        if kind == "tool" and span is not None:
            span.results.append(data)
        if journal.write is None:
            journal.unwritten.append(entry)
        else:
            try:
                await self.driver.block(functools.partial(journal.write, [entry]))
            except (StorageError, ConflictError) as error:
                self.run.halt(error)
        journal.entries[entry.key] = entry

    async def record(self, slot: str, call: ToolCall, *, is_shown: bool) -> None:
        await self.keep(slot, call, "tool")
        self.run.tool_calls[self.key(slot)] = call
        if is_shown:
            self.emit("tool_called", value=call, text=call.name, seconds=call.seconds)

    def answer(self, slot: str) -> Answer | None:
        entry = self.run.journal and self.run.journal.entries.get(answer_key(self.key(slot)))
        return self.run.codec.loads(entry.data) if entry else None

    def pause(self, questions: Sequence[Question], below: Sequence[Exception] = ()) -> NoReturn:
        if self.run.journal is None:
            raise ConfigError(
                "it must wait for a person, but it is part of a graph that keeps no checkpoints "
                "for it; give that graph a checkpointer, or list this pipeline among its nodes"
            )
        asked = [one for paused in below for one in paused.args[0]]
        for one in questions:
            name = self.key(one.slot)
            self.run.editors[name] = one.editor
            pending = Pending(name, self.node, one.payload, one.kind, one.value, self.path)
            self.run.pending[name] = pending
            asked.append(Interrupt(one.payload, name))
        if self.span is not None and questions:
            self.span.note(asked=[self.key(one.slot) for one in questions])
        raise GraphInterrupt(asked)

    def calling(
        self,
        kind: SpanKind,
        name: str,
        slot: str,
        facts: dict[str, Any],
        inputs: Mapping[str, Any] | None = None,
    ) -> contextlib.AbstractContextManager[Span | None]:
        return (
            _UNWATCHED
            if self.run.tracer is None
            else in_call(self, kind, name, slot, facts, inputs)
        )

    def show_prompt(self, span: Span, parts: Callable[[], tuple[Any, Any, Any]]) -> None:
        if (tracer := self.run.tracer) is not None and tracer.wants_prompts:
            tracer.show_prompt(span, *parts())

    def emit(
        self,
        kind: EventKind,
        *,
        value: Any = None,
        text: str = "",
        usage: Usage | None = None,
        seconds: float | None = None,
    ) -> None:
        if self.run.listener is not None and not self.is_quiet:
            self.run.listener(Event(kind, self.run.id, self.path, value, text, usage, seconds))

    def failure(self, cause: Exception) -> NodeError:
        reason = redact(reason_of(cause), secrets_in(self.run.context))
        error = NodeError(self.path, self.run.id, reason)
        error.__cause__ = cause
        return error


AROUND: ContextVar[tuple[Site, ...]] = ContextVar("railgraph_around", default=())
"""The items, variants and passes that the code is in, for a run that one of them starts."""
