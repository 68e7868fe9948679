"""The LangGraph node that runs one step of a pipeline, or collects it if it has started early."""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config

from railgraph.core.journaling import ABSENT
from railgraph.engine.ahead.collecting import collected, note_edit, steady_site, step_number
from railgraph.engine.ahead.feeds import FEED, Feed
from railgraph.engine.ahead.steps import Lead
from railgraph.engine.calls import Work, remembered
from railgraph.engine.forks.anchors import anchored
from railgraph.engine.frames import Frame
from railgraph.engine.nodes import GraphNode, State, reported, values_of
from railgraph.engine.runs import Site
from railgraph.engine.tracing.steps import facts_of, traced
from railgraph.ir.ahead import Schedule
from railgraph.ir.steps import Read, Step

_leading = threading.Lock()


class StepNode(GraphNode):
    """Reads the step's values from the state, does its work, and writes its one key."""

    name: str

    def __init__(
        self,
        step: Step,
        work: Work,
        input_keys: Mapping[str, str],
        also: Iterable[Read],
        schedule: Schedule | None,
        peers: Mapping[str, StepNode],
    ) -> None:
        self.name, self.after = step.name, step.after
        self._step, self._work = step, work
        self._schedule, self._peers = schedule, peers
        self._facts = {"after": step.after, **facts_of(step)}
        reads = (*step.reads, *also)
        self.reads = [(r, input_keys[r.key] if r.origin == "input" else r.key) for r in reads]
        """Each read, with its key in the state."""

    async def update(self, frame: Frame, base: Site, state: State) -> State:
        lead, output = self._lead(frame), ABSENT
        if self._schedule is not None:
            await note_edit(frame)
            if self.name in self._schedule.early:
                base = steady_site(frame, step_number(var_child_runnable_config.get()))
        if lead is not None:
            output = await collected(lead.enter(self.name, state), frame)
        if output is ABSENT:
            output = await self.output(base, state, frame.values, lead)
        frame.values[self.name] = output
        return {self.name: output}

    async def output(self, base: Site, state: State, made: State, lead: Lead | None) -> Any:
        site, feed = base.at(self.name), lead.feed_of(self.name) if lead else None
        try:
            with reported(site) as finished:
                values = values_of(self.reads, self._step.names, made, site, state)
                shown = self._shown(values) if site.run.tracer else {}
                site = await anchored(site, self.name, shown)
                with traced(
                    site, "node", self.name, shown, **self._facts, place=site.place
                ) as site:
                    given = values | {FEED: feed} if feed else values
                    work = functools.partial(self._work, site, given)
                    output = await remembered(site, "output", work)
                finished(output)
        finally:
            if feed is not None:
                feed.close()
        if lead is not None:
            lead.finished(self.name, output)
        return output

    def _shown(self, values: State) -> State:
        """Its inputs, but for resources and for items that are still to come."""
        names = (read.name for read in self._step.reads if read.origin != "context")
        own = ((name, values[name]) for name in names if name in values)
        return {n.rstrip("."): v for n, v in own if not isinstance(v, Feed)}

    def _lead(self, frame: Frame) -> Lead | None:
        if self._schedule is None or not frame.site.run.settings.run_ahead:
            return None
        with _leading:
            if not isinstance(lead := frame.lead, Lead):
                lead = frame.lead = Lead(self._schedule, self._peers, frame)
        return lead
