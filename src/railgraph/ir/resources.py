"""What `compile` gives a pipeline to look its names up in, and what it asks in return."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from railgraph.core.diagnostics import Diagnostic
from railgraph.core.source import Source
from railgraph.ir.steps import Program


@dataclass(frozen=True, slots=True)
class Resources:
    """The prompts, functions, tools and models that nodes may name."""

    prompts: Mapping[str, str] | Path | None
    functions: Mapping[str, Callable[..., Any]]
    model_problem: Callable[[Any], tuple[str, str] | None]
    """The message and the hint for a model that cannot be found."""
    tools: Mapping[str, object] = field(default_factory=dict)


@runtime_checkable
class Pipeline(Protocol):
    """Any way of writing a graph."""

    def _as_lowerable(self) -> Lowerable: ...


class Lowerable(Protocol):
    @property
    def _source(self) -> Source: ...

    def _lower(self, resources: Resources | None) -> tuple[Program, list[Diagnostic]]:
        """The IR and its problems. With no resources, what is named by a string is left open."""
