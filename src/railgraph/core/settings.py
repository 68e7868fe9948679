"""The limits of a run, and the `[tool.railgraph]` table that gives their defaults."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Annotated, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from railgraph.core.contracts import explain
from railgraph.core.errors import ConfigError


class SettingOptions(TypedDict, total=False):
    """The settings that are arguments of `compile`."""

    max_concurrency: int | None
    model_concurrency: int | dict[str, int] | None
    timeout: float | None
    retries: int | None
    token_budget: int | None
    max_model_calls: int | None
    max_turns: int | None
    max_tool_result: int | None
    lease: float | None
    requests_per_minute: int | dict[str, int] | None
    tokens_per_minute: int | dict[str, int] | None
    prompt_cache: bool | None
    run_ahead: bool | None
    cache: bool | None
    store_prompts: bool | None
    trace_content: bool | None


class Settings(BaseModel):
    """Each field is a key of `[tool.railgraph]`; the limits are arguments of `compile` too."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    model: str | None = None
    models: dict[str, str] = {}
    max_concurrency: PositiveInt = 32
    model_concurrency: PositiveInt | dict[str, PositiveInt] = {}
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 300.0
    retries: Annotated[int, Field(ge=0)] = 3
    token_budget: PositiveInt | None = None
    max_model_calls: PositiveInt | None = None
    max_turns: PositiveInt = 25
    max_tool_result: PositiveInt = 20_000
    lease: Annotated[float, Field(ge=1, le=3600)] = 15.0
    requests_per_minute: PositiveInt | dict[str, PositiveInt] = {}
    tokens_per_minute: PositiveInt | dict[str, PositiveInt] = {}
    prompt_cache: bool = True
    run_ahead: bool = True
    cache: bool = False
    store_prompts: bool = True
    trace_content: bool | None = None
    db: str | None = None
    """For the command line alone."""

    @classmethod
    def load(cls, *folders: Path) -> Self:
        return cls.found(*folders)[0]

    @classmethod
    def found(cls, *folders: Path) -> tuple[Self, Path | None]:
        """Read the nearest `pyproject.toml` with the table, at or above each folder in turn."""
        for folder in folders:
            for file in (parent / "pyproject.toml" for parent in (folder, *folder.parents)):
                if not file.is_file():
                    continue
                try:
                    tools = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool", {})
                    if "railgraph" in tools:
                        return cls.model_validate(tools["railgraph"]), file
                except ValidationError as error:
                    raise ConfigError(f"{file}: [tool.railgraph]: {explain(error)}") from None
                except (OSError, ValueError) as error:
                    raise ConfigError(f"{file} cannot be read as UTF-8 TOML: {error}") from None
        return cls(), None

    def updated(self, **given: object) -> Self:
        """These settings with the arguments that are not `None`."""
        changes = {name: value for name, value in given.items() if value is not None}
        try:
            return self.model_validate({**self.__dict__, **changes}) if changes else self
        except ValidationError as error:
            raise ConfigError(explain(error)) from None
