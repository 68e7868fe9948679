"""Has a model read missing arguments from a query. Only a router with a model imports this."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from railgraph.core.contracts import MismatchError
from railgraph.core.drivers import Driver
from railgraph.core.errors import ConfigError, InvalidReplyError, reason_of
from railgraph.core.names import listed
from railgraph.core.settings import Settings
from railgraph.models import schemas
from railgraph.models.call import ask
from railgraph.models.meter import Meter
from railgraph.models.resolve import ModelLike, Models
from railgraph.router.choosing import missing_from
from railgraph.router.outlines import outline_of, shortened
from railgraph.router.registry import Entry
from railgraph.router.sources import CALL
from railgraph.router.standalone import Standalone
from railgraph.tools.schemas import SchemaContract
from railgraph.tools.specs import Arguments

_PROMPT = """\
Read the arguments for a tool from a request. Give null for each one that the request does not \
give. Invent nothing.

Tool: {name}
{description}

Arguments:
{arguments}
{known}
Request: {query}"""


class ModelFiller:
    def __init__(self, wanted: ModelLike) -> None:
        self._wanted = wanted
        self._models = Models(None, Settings.load(Path.cwd()))
        if problem := self._models.problem(wanted):
            raise ConfigError("; ".join(problem))

    async def __call__(
        self, entry: Entry, query: str, given: Arguments, driver: Driver
    ) -> Arguments:
        wanted = _Wanted(entry, given)
        notes = (f"- {name}: {note}".removesuffix(": ") for name, note in wanted.notes.items())
        known = shortened(json.dumps(given, ensure_ascii=False), 2_000)
        prompt = _PROMPT.format(
            name=entry.tool if entry.endpoint == CALL else entry.endpoint,
            description=shortened(entry.spec.description, 1_000),
            arguments="\n".join(notes),
            known=f"\nAlready known: {known}\n" if given else "",
            query=query,
        )
        model = await driver.block(lambda: self._models.connect(self._wanted))
        try:
            # What a model keeps of each output type would grow with every request.
            filled: Arguments = await ask(
                replace(model, requests={}), prompt, wanted, LoneCaller(driver)
            )
        except InvalidReplyError as error:
            raise InvalidReplyError(
                f"filling the arguments of {entry}: {error}", error.reply
            ) from None
        return filled


class _Wanted(SchemaContract):
    """The arguments that were not given. Each may be null, so that none has to be invented."""

    def __init__(self, entry: Entry, given: Arguments) -> None:
        self._entry, self._given = entry, given
        properties = outline_of(entry.spec.parameters)["properties"]
        missing = missing_from(entry, given)
        asked: dict[str, Any] = {name: {} for name in missing}
        asked |= {name: one for name, one in properties.items() if name not in given}
        self.notes = {name: one.pop("description", "") for name, one in asked.items()}
        nullable = {
            name: one
            if schemas.admits_null(one, one)
            else {"anyOf": [*(schemas.branches(one) or [one]), {"type": "null"}]}
            for name, one in asked.items()
        }
        super().__init__(schemas.record(**nullable) | {"required": list(missing or asked)})

    @property
    def name(self) -> str:
        return "arguments"

    def from_json(self, text: str) -> Arguments:
        if not isinstance(reply := json.loads(text), dict):
            raise MismatchError("it must be a JSON object")
        filled = {k: v for k, v in reply.items() if v is not None and k not in self._given}
        if unknown := [name for name in filled if name not in self.notes]:
            raise MismatchError(f"there is no argument {listed(unknown)}")
        whole = self._given | filled
        if filled and not missing_from(self._entry, whole):  # planning names those that are
            try:
                self._entry.spec.parsed(whole)
            except (MismatchError, ConfigError):
                raise
            except Exception as error:  # a validator may raise anything
                raise MismatchError(reason_of(error)) from None
        return filled


@dataclass(frozen=True, slots=True)
class LoneCaller(Standalone):
    """For a model call that is part of no run."""

    meter: Meter = field(default_factory=lambda: Meter(None))
    path: tuple[str, ...] = ("router",)
    wants_tokens: bool = False
    is_abandoned: bool = False

    def emit(self, kind: object, **details: object) -> None: ...
