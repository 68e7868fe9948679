"""Leads each step of a fork to the place that it had in the origin, and so to its journal."""

from __future__ import annotations

import hashlib
import itertools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from railgraph.core.codec import readable
from railgraph.core.codec.ordering import in_order
from railgraph.core.errors import OutputError
from railgraph.core.journaling import ABSENT
from railgraph.core.spans import RUN
from railgraph.engine.runs import Site

_SET = re.compile(r'"\$":"(frozen)?set"')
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
    _holders: dict[tuple[str, str], dict[str, int]] = field(default_factory=dict)

    async def take(
        self, site: Site, label: str, inputs: Mapping[str, Any], *, is_call: bool = True
    ) -> Site | None:
        """Each goes to the first step that asks for it, and to the same after a resume."""
        claims, steps = _claims(site), self.places.get(_around(site), {}).get(label, [])
        if (holders := self._holders.get((_around(site), label))) is None:
            taken = itertools.takewhile(claims.has, (step for step, _ in steps))
            holders = {claims.recall(step): number for number, step in enumerate(taken)}
            self._holders[_around(site), label] = holders
        if (number := holders.get(site.place, len(holders))) == len(steps):
            return None
        step, place = steps[number]
        self.compare(site, step, inputs, is_call=is_call)
        if site.place not in holders:
            await claims.keep(step, site.place)
            holders[site.place] = number
        return site if place is None else replace(site, place=place)

    def compare(
        self, site: Site, step: str, inputs: Mapping[str, Any], *, is_call: bool = True
    ) -> None:
        tracer = site.run.tracer
        assert tracer is not None
        self.seen.add(step)
        before = self.inputs.get(step, {})
        given = {name: inputs[name] for name in before.keys() & inputs.keys()}
        for name, text in tracer.inputs_of(given, site.run.codec, are_stored=not is_call).items():
            if digest(text) != before[name]:
                message = f"it is given another `{name}` than in the run that was forked"
                _refuse(site, f"{message}. {_ADVICE}" if is_call else message)

    def require_reached(self, site: Site) -> None:
        """A flow may leave the origin's path only once it has passed the step of the fork."""
        step = self.way.get(_around(site))
        if step is not None and step not in self.seen and _claims(site).recall(step) is ABSENT:
            message = f"it took another path than the run that was forked. {_ADVICE}"
            _refuse(site, message)


async def anchored(site: Site, label: str, inputs: Mapping[str, Any] | None = None) -> Site:
    """For a step whose place comes from LangGraph's task, and so differs from run to run."""
    anchors = site.run.anchors
    return (anchors and await anchors.take(site, label, inputs or {}, is_call=False)) or site


def digest(text: str) -> str:
    # Whether two equal parts are one object may differ, which only the codec's own text shows.
    ordered = in_order(text) if _SET.search(text) else json.dumps(readable(text), default=str)
    return hashlib.blake2b(ordered.encode(), digest_size=8).hexdigest()


def _refuse(site: Site, message: str) -> NoReturn:
    """No `except` of a flow's may go on from this."""
    site.run.halt(site.failure(OutputError(message)))


def _around(site: Site) -> str:
    return RUN if site.span is None else site.span.id


def _claims(site: Site) -> Site:
    return replace(site, place=f"fork {site.run.id}", span=None)
