"""What a graph was compiled from, and what all its runs share."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from railgraph.core.codec import Codec
from railgraph.core.settings import Settings
from railgraph.engine.durable.answering import Editors
from railgraph.engine.durable.stores import Held
from railgraph.engine.intake import Intake
from railgraph.ir import fingerprint
from railgraph.ir.ahead import schedule_of
from railgraph.ir.contents import may_pause, programs_in
from railgraph.ir.diagram import diagram_of
from railgraph.ir.flow.stretches import stretches_of
from railgraph.ir.order import has_parallel_steps
from railgraph.ir.resources import Pipeline
from railgraph.ir.steps import Program
from railgraph.models.resolve import ModelLike, Models

if TYPE_CHECKING:
    from railgraph.engine.compiler import Checked
    from railgraph.runs.database import Database


class Recheck(Protocol):
    def __call__(
        self, models: Mapping[str, ModelLike], prompts: Mapping[str, str] = ...
    ) -> Checked:
        """Check the pipeline again with other models or prompts. A `"default"` is every tier's."""


@dataclass(frozen=True)
class Plan:
    pipeline: Pipeline
    program: Program
    intake: Intake
    models: Models
    settings: Settings
    recheck: Recheck
    editors: Editors
    db: Database | None
    memory: dict[str, Held] = field(default_factory=dict)
    """With no database or checkpointer: the runs that are under way, or wait for an answer."""

    @functools.cached_property
    def may_pause(self) -> bool:
        return may_pause(self.program)

    @functools.cached_property
    def is_parallel(self) -> bool:
        """Whether two steps can be under way at once."""
        inner = (one for one in programs_in(self.program) if one.machine is None)
        leads = (stretches_of(one.flow) if one.flow else schedule_of(one) for one in inner)
        return has_parallel_steps(self.program) or any(leads)

    @property
    def is_chain(self) -> bool:
        """Whether it is a plain pipeline, each of whose nodes ends before the next begins."""
        program = self.program
        is_plain = program.flow is None and program.machine is None and program.state is None
        return is_plain and not self.is_parallel

    @functools.cached_property
    def codec(self) -> Codec:
        return Codec(list(fingerprint.types_in(self.program)))

    @functools.cached_property
    def outline_text(self) -> str:
        return json.dumps(fingerprint.outline_of(self.program))

    @functools.cached_property
    def diagram_text(self) -> str:
        return diagram_of(self.program).text()

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint.fingerprint_of(json.loads(self.outline_text))
