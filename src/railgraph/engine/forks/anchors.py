"""Leads each step of a fork to the place that it had in the origin, and so to its journal."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from railgraph.core.codec import readable
from railgraph.core.errors import OutputError
from railgraph.core.journaling import ABSENT
from railgraph.core.spans import RUN
from railgraph.engine.runs import Site

_ADVICE = (
    "A fork runs the code of forward() again from its start, so move whatever differs from run to "
    "run, such as the time or a random number, into a node"
)


@dataclass(slots=True)
class Anchors:
    """The first three are stored with the fork."""

    places: dict[str, dict[str, list[tuple[str, str | None]]]]
    """By the span around them and their label: the steps' ids and places, in order."""
    inputs: dict[str, dict[str, str]]
    """By step: the digest of each input that it had."""
    way: dict[str, str]
    """For each span around the step at which the run was forked, the next one inward."""
    seen: set[str] = field(default_factory=set)

    async def take(self, site: Site, label: str, inputs: Mapping[str, Any]) -> Site | None:
        """Each goes to the first step that asks for it, and to the same after a resume."""
        claims = _claims(site)
        for step, place in self.places.get(_around(site), {}).get(label, ()):
            if (holder := claims.recall(step)) is ABSENT or holder == site.place:
                self.compare(site, step, inputs)
                if holder is ABSENT:
                    await claims.keep(step, site.place)
                return site if place is None else replace(site, place=place)
        return None

    def compare(self, site: Site, step: str, inputs: Mapping[str, Any]) -> None:
        assert site.run.tracer is not None
        self.seen.add(step)
        before = self.inputs.get(step, {})
        given = {name: inputs[name] for name in before.keys() & inputs.keys()}
        for name, text in site.run.tracer.inputs_of(given, site.run.codec).items():
            if digest(text) != before[name]:
                message = f"it is given another `{name}` than in the run that was forked. {_ADVICE}"
                _refuse(site, message)

    def require_reached(self, site: Site) -> None:
        """A flow may leave the origin's path only once it has passed the step of the fork."""
        step = self.way.get(_around(site))
        if step is not None and step not in self.seen and _claims(site).recall(step) is ABSENT:
            message = f"it took another path than the run that was forked. {_ADVICE}"
            _refuse(site, message)


async def anchored(site: Site, label: str, inputs: Mapping[str, Any] | None = None) -> Site:
    """For a step whose place comes from LangGraph's task, and so differs from run to run."""
    anchors = site.run.anchors
    return (anchors and await anchors.take(site, label, inputs or {})) or site


def digest(text: str) -> str:
    value = readable(text)
    ordered = json.dumps(_sorted(value) if 'set"' in text else value, default=str)
    return hashlib.blake2b(ordered.encode(), digest_size=8).hexdigest()


def _sorted(value: Any) -> Any:
    """A set has another order in another process."""
    if isinstance(value, dict):
        return {name: _sorted(held) for name, held in value.items()}
    return sorted(map(_sorted, value), key=repr) if isinstance(value, list) else value


def _refuse(site: Site, message: str) -> NoReturn:
    """No `except` of a flow's may go on from this."""
    site.run.halt(site.failure(OutputError(message)))


def _around(site: Site) -> str:
    return RUN if site.span is None else site.span.id


def _claims(site: Site) -> Site:
    return replace(site, place=f"fork {site.run.id}", span=None)
