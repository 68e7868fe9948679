"""Reads what a stored run did, step by step, with none of its code at hand."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import sqlalchemy as sa

from railgraph.core.codec import readable
from railgraph.core.errors import show_path
from railgraph.core.journaling import ABSENT
from railgraph.core.spans import RUN, SpanKind, SpanStatus
from railgraph.core.usage import Usage
from railgraph.runs import catalog, texts
from railgraph.runs.database import Database
from railgraph.runs.records import Record, share_of
from railgraph.runs.spans import as_message
from railgraph.runs.tables import journal, spans

StepStatus = SpanStatus | Literal["interrupted"]
"""`interrupted`: its process died. `stopped`: something else failed, or its caller left."""


@dataclass(frozen=True, slots=True)
class Spell:
    """`end` is `None` while it runs, and if its process died."""

    start: float
    end: float | None
    status: StepStatus
    error: str = ""


@dataclass(slots=True, eq=False)
class Step:
    """All the spans with one id. `Span` lists the `facts`."""

    id: str
    kind: SpanKind
    name: str
    path: tuple[str, ...]
    parent: Step | None
    facts: dict[str, Any] = field(default_factory=dict)
    spells: list[Spell] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    """Its own and that of all inside it. What a fork reused counts for nothing."""
    children: list[Step] = field(default_factory=list)
    """In the order in which they began."""
    inherited: list[Spell] = field(default_factory=list)
    """The spells that it had in the origin of its fork, if the fork has worked on it since."""

    @property
    def status(self) -> StepStatus:
        return self.spells[-1].status

    @property
    def error(self) -> str:
        return self.spells[-1].error

    @property
    def start(self) -> float:
        return self.spells[0].start

    @property
    def end(self) -> float | None:
        return self.spells[-1].end

    @property
    def shown(self) -> str:
        """Its path, as in `fetch[3]`. A call has that of its caller."""
        return show_path(self.path)

    def iteration_in(self, loop: Step) -> str:
        """Which pass of a loop around it this belongs to, as in `[3]`."""
        return next((part for part in self.path[len(loop.path) :] if part.startswith("[")), "")

    @property
    def labels(self) -> tuple[str, ...]:
        """Those of the box that it is, or is in, in the run's diagram."""
        if self.parent is None:
            return ()
        is_own = self.kind == "agent" and self.path != self.parent.path
        is_box = is_own or self.kind in ("node", "code")
        return (*self.parent.labels, *[self.name] * is_box)

    @property
    def key(self) -> str:
        own = [f"loop:{self.name}"] * (self.kind == "loop")
        return "/".join([*self.labels, *own])

    def walk(self) -> Iterator[Step]:
        """Itself and all inside it, each before its children."""
        pending = [self]
        while pending:
            yield (step := pending.pop())
            pending += reversed(step.children)


@dataclass(frozen=True, slots=True)
class History:
    record: Record
    root: Step | None
    """The run's own step, with a spell for each resume. A fork that has not begun has none."""
    steps: dict[str, Step]


@dataclass(frozen=True, slots=True)
class Content:
    """Plain JSON. For a model, `output` is its reply; for a tool, the `ToolCall`'s fields."""

    inputs: dict[str, Any]
    output: Any
    """`ABSENT` if it has none, or none that could be stored."""
    messages: list[dict[str, Any]]
    """Each has `role` and `content`, and may have `tool_calls` or `tool_call_id` and `name`."""
    tools: list[dict[str, Any]]
    schema: dict[str, Any] | None


def read_history(db: Database, run_id: str) -> History | None:
    # The record comes first: a run that it calls running may have ended since, but not begun.
    if (record := catalog.record_of(db, run_id)) is None:
        return None

    def work(connection: sa.Connection) -> History:
        query = sa.select(spans.c.start, spans.c.step, spans.c.head).where(spans.c.run_id == run_id)
        steps = _merged(connection.execute(query.order_by(spans.c.start)))
        root = steps.get(RUN)
        is_live = root is not None and root.end is None and record.status == "running"
        _close_dead(connection, run_id, steps, root.spells[-1].start if root and is_live else None)
        return History(record, root, steps)

    return db.read(work)


def _merged(rows: Iterable[Any]) -> dict[str, Step]:
    steps: dict[str, Step] = {}
    parents: dict[str, str] = {}
    for start, key, text in rows:
        head = json.loads(text)
        if (step := steps.get(key)) is None:
            step = steps[key] = Step(key, head["kind"], head["name"], tuple(head["path"]), None)
            parents[key] = head.get("parent", "")
        elif step.status == "ok" and key != RUN:  # it was replayed from the journal
            continue
        elif "reused" in step.facts and "reused" not in head["facts"]:
            step.inherited, step.spells = step.spells, []
        status = head.get("status", "running")
        step.spells.append(Spell(start, head.get("end"), status, head.get("error", "")))
        asked = [*step.facts.get("asked", ()), *head["facts"].get("asked", ())]
        step.facts = head["facts"] | ({"asked": asked} if asked else {})
        if "usage" in head and not step.facts.get("reused"):
            step.usage += share_of(*head["usage"])
    for key, step in steps.items():
        # Until a fork has come to the steps that are around a reused one, that has no parent.
        if key != RUN and (parent := steps.get(parents[key]) or steps.get(RUN)):
            step.parent = parent
            parent.children.append(step)
    for step in reversed([*steps[RUN].walk()]) if RUN in steps else ():
        if step.parent is not None:
            step.parent.usage += step.usage
    return steps


def _close_dead(
    connection: sa.Connection, run_id: str, steps: dict[str, Step], alive_since: float | None
) -> None:
    """A spell that its process left open had ended all the same, if its output is stored."""
    for step in steps.values():
        for place, spell in enumerate(step.spells):
            if spell.end is None and (alive_since is None or spell.start < alive_since):
                is_line = (journal.c.run_id == run_id) & (journal.c.key == step.id)
                kept = connection.scalar(sa.select(journal.c.time).where(is_line))
                is_done = kept is not None and spell is step.spells[-1] and kept > spell.start
                status: Any = step.facts.get("ending", "ok") if is_done else "interrupted"
                step.spells[place] = replace(spell, end=kept if is_done else None, status=status)


def read_content(db: Database, run_id: str, step: Step) -> Content:
    return read_contents(db, run_id, [step])[0]


def read_contents(db: Database, run_id: str, steps: Sequence[Step]) -> list[Content]:
    """Each message is read once. The prompts that repeat it hold the same object."""

    def work(connection: sa.Connection) -> list[Content]:
        prompts: dict[float, list[dict[str, Any]]] = {}
        return [_content(connection, run_id, step, prompts) for step in steps]

    return db.read(work)


def _content(
    connection: sa.Connection, run_id: str, step: Step, prompts: dict[float, list[dict[str, Any]]]
) -> Content:
    held = held_by(connection, run_id, start := step.spells[-1].start)
    if "output" not in held:
        is_line = (journal.c.run_id == run_id) & (journal.c.key == step.id)
        held["output"] = connection.scalar(sa.select(journal.c.data).where(is_line))
    chain = [held]
    while "after" in chain[-1] and chain[-1]["after"] not in prompts:
        chain.append(held_by(connection, run_id, chain[-1]["after"]))
    before = prompts[chain[-1]["after"]] if "after" in chain[-1] else []
    pieces, inputs = _pieces(chain, before), held.get("inputs", {})
    single = {name: held[name] for name in ("output", "tools", "schema") if held.get(name)}
    unread = [one for one in pieces if not _is_read(one)]
    found = texts.resolved(
        connection, run_id, [*map(text_named, unread), *inputs.values(), *single.values()]
    )
    prompts[start] = [
        one
        if _is_read(one)
        else json.loads(found[one] if isinstance(one, str) else as_message(found[one["result"]]))
        for one in pieces
    ]
    return Content(
        {name: readable(found[one]) for name, one in inputs.items()},
        readable(found[single["output"]]) if "output" in single else ABSENT,
        prompts[start],
        json.loads(found[single["tools"]]) if "tools" in single else [],
        json.loads(found[single["schema"]]) if "schema" in single else None,
    )


def held_by(connection: sa.Connection, run_id: str, start: float) -> dict[str, Any]:
    """The content of a span as its row holds it."""
    query = sa.select(spans.c.content).where(spans.c.run_id == run_id, spans.c.start == start)
    held: dict[str, Any] = json.loads(connection.scalar(query) or "{}")
    return held


def text_named(message: str | dict[str, str]) -> str:
    return message if isinstance(message, str) else message["result"]


def _is_read(message: str | dict[str, Any]) -> bool:
    return isinstance(message, dict) and "role" in message


def _pieces(chain: list[dict[str, Any]], messages: list[Any]) -> list[Any]:
    """The messages of the first link. `messages` are those to which the last one refers."""
    for link in reversed(chain):
        pieces = (
            messages[slice(*piece)] if isinstance(piece, list) else [piece]
            for piece in link.get("messages", ())
        )
        messages = [text for piece in pieces for text in piece]
    return messages
