"""The IR of a state machine. The work of a node that is no router is the step of its name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from railgraph.core.hints import Hint, Namespace
from railgraph.core.source import Source

if TYPE_CHECKING:
    from railgraph.search.classifier import Classifier, Route

START, END = "__start__", "__end__"
"""As LangGraph spells them."""

WHOLE, KEY = "", "@key"
"""What a step may read apart from fields: the whole state, and the step's idempotency key."""


def selection(fields: Iterable[str]) -> str:
    """What a step reads to get a dict of these fields."""
    return f"{{{', '.join(fields)}}}"


def selected(key: str) -> list[str] | None:
    """The fields of a `selection`, or `None` for any other key."""
    return key[1:-1].replace(",", "").split() if key.startswith("{") else None


Test = Callable[[Any], object]
Kind = Literal["handler", "schema", "reasoning", "pipeline", "rules", "semantic"]


@dataclass(frozen=True, slots=True)
class Transition:
    target: str
    source: Source
    guard: Test | None = None
    approval: Test | None = None


@dataclass(frozen=True, slots=True)
class Rules:
    """The first test that holds gives the target."""

    tests: tuple[tuple[Test, str], ...]
    default: str | None


@dataclass(frozen=True, slots=True)
class Intents:
    """Chooses by the text in a field. With no `model`, none is asked."""

    field: str
    routes: Mapping[str, Route]
    fallback: str
    classifier: Classifier
    model: object


@dataclass(frozen=True, slots=True)
class Stage:
    """A node of a machine, with the ways out of it by their targets."""

    name: str
    kind: Kind
    source: Source
    transitions: Mapping[str, Transition]
    writes: tuple[str, ...] = ()
    spreads: bool = False
    """Each field that it writes takes the output's field of that name, and not the output."""
    router: Rules | Intents | None = None
    asks_model: bool = False


@dataclass(frozen=True, slots=True)
class Machine:
    name: str
    state: type[BaseModel]
    names: Namespace
    inputs: tuple[str, ...]
    """The fields that a run may be given."""
    entry: str
    stages: Mapping[str, Stage]
    axioms: Mapping[str, Test]
    max_steps: int
    version: str
    claims: tuple[str, ...]
    """What has been declared of its paths, in words."""
    is_served: bool = False
    """Its handlers are run by a client, for which the run pauses."""

    @property
    def fields(self) -> dict[str, Hint]:
        return {name: field.annotation for name, field in self.state.model_fields.items()}


def shown(node: str) -> str:
    return {START: "START", END: "END"}.get(node, node)


def name_of(test: object) -> str:
    return getattr(test, "__name__", type(test).__name__)
