"""What goes into a router and what comes out. None of it can reach an invoker."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from railgraph.core.contracts import brief, explain
from railgraph.core.errors import ConfigError, InputError
from railgraph.core.settings import Settings
from railgraph.tools.budgets import Budget
from railgraph.tools.declaring import ToolEffect


class PlanRequest(BaseModel):
    """What is wanted. `tool` and `endpoint` narrow the choice; `fields` are the parts to keep."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    query: str = ""
    arguments: dict[str, Any] = {}
    fields: list[str] = []
    tool: str | None = None
    endpoint: str | None = None

    @field_validator("arguments", "fields", mode="before")
    @classmethod
    def _none_is_empty(cls, value: object, info: Any) -> object:
        return cls.model_fields[info.field_name].default if value is None else value


RequestLike: TypeAlias = str | PlanRequest | Mapping[str, Any]


class Plan(BaseModel):
    """One call, as plain data. It grants nothing: `execute` checks all of it again."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    tool: str
    endpoint: str
    effect: ToolEffect
    arguments: dict[str, Any]
    fields: list[str]
    reason: str
    fingerprint: str
    """Of the endpoint's schemas and of its invoker, when the plan was made."""


class ToolResult(BaseModel):
    """What a call gave, in JSON's types. `projected_fields` is empty if all of it was kept."""

    model_config = ConfigDict(frozen=True)

    tool: str
    endpoint: str
    data: Any
    projected_fields: list[str] = []


@dataclass(frozen=True, slots=True)
class Match:
    """An endpoint that a search found. If the best one's `fits` is false, planning refuses."""

    tool: str
    endpoint: str
    score: float
    fits: bool


@dataclass(frozen=True, slots=True)
class RunConfig:
    """The limits of a call. `timeout` is in seconds, and holds for each attempt."""

    _: KW_ONLY
    budget: Budget | None = None
    timeout: float = 60.0
    retries: int = 2

    def __post_init__(self) -> None:
        if not isinstance(self.budget, Budget | None):
            raise ConfigError(f"budget must be a Budget, as in Budget(3), not {brief(self.budget)}")
        if self.timeout is None or self.retries is None:
            raise ConfigError("`timeout` and `retries` must be numbers, not None")
        limits_of(self)


def limits_of(config: RunConfig) -> Settings:
    return Settings().updated(timeout=config.timeout, retries=config.retries)


def as_config(given: object) -> RunConfig:
    if not isinstance(given, RunConfig | None):
        raise ConfigError(
            f"a router takes a RunConfig of railgraph.router, not a `{type(given).__name__}`"
        )
    return given or RunConfig()


def as_request(given: object) -> PlanRequest:
    if isinstance(given, PlanRequest):
        return given
    if not isinstance(given, str | Mapping):
        kind = type(given).__name__
        raise InputError(f"a request is text, a PlanRequest or a mapping, not a `{kind}`")
    try:
        return PlanRequest.model_validate({"query": given} if isinstance(given, str) else {**given})
    except ValidationError as error:
        raise InputError(f"the request is not valid: {explain(error)}") from None


def as_plan(given: object) -> Plan:
    try:
        if isinstance(given, str):
            return Plan.model_validate_json(given)
        return Plan.model_validate(given)
    except ValidationError as error:
        raise InputError(f"this is not what `plan` returns: {explain(error, most=3)}") from None
