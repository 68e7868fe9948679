"""A run's history with what is worked out from it, kept until the run changes."""

from __future__ import annotations

import functools
import math
import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator

from railgraph.core.errors import show_path
from railgraph.inspector.desk import MissingError
from railgraph.inspector.showing import Json, clipped, usage_of
from railgraph.inspector.timing import Axis, critical_path
from railgraph.runs.addresses import addresses_of
from railgraph.runs.database import Database
from railgraph.runs.history import History, Step, read_history
from railgraph.runs.records import Record

URGENCY = ("running", "paused", "failed", "interrupted", "rejected", "stopped", "ok", "skipped")
"""A box with several steps has the first of these that any of them has."""

_KEPT = 4
_SLOW, _REST = 0.25, 5
"""A running run that took more seconds than that to read is read a fifth of the time at most."""
_NUMBERED = re.compile(r"\[(?:\w+ )?(\d{1,18})\]")


class Trace:
    def __init__(self, history: History) -> None:
        self.record, self.root, self.steps = history.record, history.root, history.steps
        self.axis = Axis(history.root) if history.root else None
        self.critical = critical_path(history.root) if history.root else set()
        self.addresses = {step: name for name, step in addresses_of(history).items()}
        for step in self.addresses:  # parts that run at once begin in any order
            if all(one.kind == "part" for one in step.children):
                step.children.sort(key=_number_of)

    def step(self, step_id: str) -> Step:
        if (found := self.steps.get(step_id)) not in self.addresses or found is None:
            raise MissingError(f"run `{self.record.id}` has no such step")
        return found

    @functools.cached_property
    def boxes(self) -> dict[str, list[Step]]:
        """The steps that each box of the diagram stands for, by its key."""
        found = defaultdict[str, list[Step]](list)
        for step in self.addresses:
            if step.parent is not None and (key := step.key) != step.parent.key:
                found[key] += [step] if step.kind in ("node", "code", "agent", "loop") else []
        return {key: steps for key, steps in found.items() if steps}

    def brief(self, step: Step, now: float) -> Json:
        """What a line says of it."""
        assert self.axis is not None
        facts = step.facts
        flags = [name for name in ("edited", "cached", "repair") if facts.get(name)]
        flags += ["reused"] * bool(facts.get("reused") and not facts.get("edited"))
        flags += ["retried"] * bool(facts.get("retries"))
        return {
            "id": step.id,
            "kind": step.kind,
            "label": clipped(label_of(step), 200),
            "address": clipped(self.addresses[step], 400),
            "status": step.status,
            "verdict": facts.get("verdict"),
            "flags": flags,
            "seconds": self.axis.seconds(step, now),
            "usage": usage_of(step.usage),
            "is_critical": step in self.critical,
        }


def _number_of(part: Step) -> float:
    found = _NUMBERED.fullmatch(part.path[-1])
    return int(found[1]) if found else math.inf


def label_of(step: Step) -> str:
    """Its name, as it reads below the step around it."""
    if step.kind == "model":
        return str(step.facts.get("model") or step.name)
    if step.kind == "loop":
        return f"for: {step.name}"
    own = step.path[len(step.parent.path) :] if step.parent else ()
    if step.kind in ("tool", "code") or not own:
        return step.name
    return show_path((step.path[len(step.path) - len(own) - 1], *own) if own[0][0] == "[" else own)


def around(step: Step) -> Iterator[Step]:
    """The steps that it is in, from the inside out."""
    while step.parent is not None:
        yield (step := step.parent)


def most_urgent(steps: Iterable[Step]) -> Step:
    return min(steps, key=lambda step: URGENCY.index(step.status))


class Traces:
    """Reading a history takes time in proportion to its steps, so requests share each reading."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._shelf = functools.lru_cache(_KEPT)(lambda _: _Kept())

    def of(self, record: Record) -> Trace:
        kept = self._shelf((record.id, record.created))
        with kept.turn:
            if kept.trace is None or not kept.serves(kept.trace.record, record):
                began = time.monotonic()
                if (history := read_history(self._db, record.id)) is None:
                    raise MissingError(f"run `{record.id}` has been deleted")
                kept.trace = Trace(history)
                taken = time.monotonic() - began
                kept.rests_until = began + _REST * taken if taken > _SLOW else 0
            return kept.trace


class _Kept:
    def __init__(self) -> None:
        self.turn, self.rests_until = threading.Lock(), 0.0
        self.trace: Trace | None = None

    def serves(self, read: Record, wanted: Record) -> bool:
        """A large run that is under way has always changed, and each click would wait for it."""
        is_resting = (
            read.status == wanted.status == "running" and time.monotonic() < self.rests_until
        )
        return read == wanted or read.revision > wanted.revision or is_resting
