"""Tells whether a stored run began with a given input."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from railgraph.engine.plans import Plan
from railgraph.runs.records import INPUT, Stored


def has_input(stored: Stored, plan: Plan, given: object) -> bool:
    state, text = plan.intake.state(plan.intake.check(given)), stored.entries[INPUT].data
    if plan.codec.dumps(state) == text:
        return True
    first = plan.codec.loads(text)
    if plan.program.machine is not None and isinstance(given, Mapping):
        fields = plan.program.machine.state.model_fields.items()
        made = {name for name, field in fields if field.default_factory and name not in given}
        state, first = ({k: v for k, v in one.items() if k not in made} for one in (state, first))
    return bool(_given(first) == _given(state))


def _given(value: Any) -> Any:
    """Less a model's defaults, which may be a new time or id. `1` and `True` stay apart."""
    if isinstance(value, BaseModel):
        value = {name: held for name, held in value if name in value.model_fields_set}
    if isinstance(value, dict):
        return {key: _given(held) for key, held in value.items()}
    return [*map(_given, value)] if isinstance(value, list | tuple) else (type(value), value)
