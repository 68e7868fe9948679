"""A diagram as plain data, and the JSON in which it is stored."""

from __future__ import annotations

import functools
import json
import re
from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from railgraph.core.errors import StorageError

FORMAT = 1

Surface = Literal["pipeline", "flow", "machine", "agent"]
Kind = Literal["code", "model", "agent", "router", "pipeline", "loop", "input", "start", "end"]
Modifier = Literal["each", "ensemble", "repeat", "if", "pause"]

_DOINGS = {"read": "only reads", "write": "has effects", "unknown": "may have effects"}


@dataclass(frozen=True, slots=True)
class Mark:
    """Something that changes how often a step runs, or holds it up."""

    kind: Modifier
    text: str


@dataclass(frozen=True, slots=True)
class Box:
    """A step, an input, a start or an end. One that others are `within` is a group."""

    name: str
    key: str
    """A step's labels from the outside in, joined by `/`. The key of an input, a start or an end
    has its kind and a colon before its own label."""
    kind: Kind = "code"
    within: int | None = None
    """The place of its group among the boxes, which is before its own."""
    gives: str = ""
    model: str = ""
    """The model that it asks, if it asks one."""
    tools: tuple[str, ...] = ()
    effect: Literal["none", "read", "write", "unknown"] = "none"
    marks: tuple[Mark, ...] = ()
    """From the outside in."""
    notes: tuple[str, ...] = ()

    @property
    def is_step(self) -> bool:
        return self.kind not in ("input", "start", "end")

    @property
    def doing(self) -> str:
        """Its effect, in words."""
        return _DOINGS.get(self.effect, "")


@dataclass(frozen=True, slots=True)
class Edge:
    """Joins two boxes of the same group, which it names by their places."""

    start: int
    end: int
    carries: str = ""
    """The type of the value that passes along it."""
    when: str = ""
    guard: str = ""
    approval: str = ""
    role: str = ""
    """What its end is to the agent at its start."""

    @property
    def terms(self) -> list[str]:
        """All that it says apart from its type."""
        guard = self.guard and f"guard {self.guard}"
        return [one for one in (self.role, self.when, guard, self.approval) if one]

    @property
    def said(self) -> str:
        return ", ".join(filter(None, [*self.terms, self.carries]))


@dataclass(frozen=True, slots=True)
class Diagram:
    """What a picture of a program shows, without where anything is."""

    name: str
    surface: Surface
    boxes: tuple[Box, ...] = ()
    edges: tuple[Edge, ...] = ()
    notes: tuple[str, ...] = ()
    """What holds of it as a whole, such as a machine's axioms."""

    def text(self) -> str:
        """Compact JSON, which `from_text` reads."""
        held = _adapter().dump_python(self, exclude_defaults=True)
        for box in held.get("boxes", ()):
            if box["key"] == box["name"]:
                del box["key"]
        return json.dumps({"format": FORMAT, **held}, separators=(",", ":"))

    @staticmethod
    def from_text(text: str) -> Diagram:
        """Raises `StorageError` for a text that is damaged, or of a newer format."""
        try:
            held = json.loads(text)
            if (version := held["format"]) > FORMAT:
                raise StorageError(
                    f"this diagram has format {version}, and this railgraph reads up to {FORMAT}; "
                    "upgrade railgraph to draw it"
                )
            for box in held.get("boxes", ()):
                box.setdefault("key", box["name"])
            return _checked(_adapter().validate_python(held))
        except ValidationError as error:
            first = error.errors()[0]
            flaw = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except KeyError as error:
            flaw = f"it has no {error}"
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            flaw = str(error)
        raise StorageError(f"this is no diagram, or a damaged one: {flaw}")


def is_on_error(when: str) -> bool:
    """Whether an edge with this condition is taken by an exception."""
    return re.search(r"(^|, )(except|on error)\b", when) is not None


def _checked(diagram: Diagram) -> Diagram:
    boxes = diagram.boxes
    for place, box in enumerate(boxes):
        if box.within is not None and box.within not in range(place):
            raise ValueError(f"box {place} is within no earlier box")
    for edge in diagram.edges:
        if not all(end in range(len(boxes)) for end in (edge.start, edge.end)):
            raise ValueError(f"the edge from {edge.start} to {edge.end} lacks a box")
        if boxes[edge.start].within != boxes[edge.end].within:
            raise ValueError(f"the edge from {edge.start} to {edge.end} leaves its group")
    return diagram


@functools.cache
def _adapter() -> TypeAdapter[Diagram]:
    return TypeAdapter(Diagram)
