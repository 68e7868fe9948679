"""Starts each harmless step of a pipeline the moment that its own inputs exist."""

from __future__ import annotations

import collections
import functools
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from langchain_core.runnables.config import var_child_runnable_config

from railgraph.engine.ahead.collecting import steady_site, step_number
from railgraph.engine.ahead.errands import Errand
from railgraph.engine.ahead.feeds import Feed
from railgraph.engine.calls import unshared
from railgraph.engine.frames import Frame
from railgraph.engine.intake import OMITTED
from railgraph.engine.runs import Site
from railgraph.ir.ahead import Schedule

if TYPE_CHECKING:
    from railgraph.engine.steps import StepNode


class Lead:
    """Of one frame. After a resume it knows only the values that it has seen a node be given."""

    def __init__(self, schedule: Schedule, nodes: Mapping[str, StepNode], frame: Frame) -> None:
        self._schedule, self._nodes, self._frame = schedule, nodes, frame
        self._known, self._made = dict(frame.values), dict(frame.values)
        self._unfinished = collections.defaultdict[int, set[str]](set)
        for name, number in schedule.rounds.items():
            self._unfinished[number].add(name)
        self._pausing = set(schedule.pausing)
        self._round = self._lowest = self._offset = 0
        self._like: Any = None
        self._is_lost = False
        self._taken: dict[str, Errand | None] = {}
        self._blocked: set[str] = set()
        self._feeds: dict[str, Feed] = {}
        self._lock = threading.Lock()

    def enter(self, name: str, state: Mapping[str, Any]) -> Errand | None:
        """A graph node has begun. This gives its work, if that has been started."""
        number, config = self._schedule.rounds[name], var_child_runnable_config.get()
        offset = step_number(config) - number
        with self._lock:
            # After a `Command(goto=...)`, the rounds are no longer those of the schedule.
            self._is_lost |= self._like is not None and offset != self._offset
            if self._is_lost:
                self._frame.errands.is_open = False
                return None
            self._known |= state
            errand = self._taken.setdefault(name, None)
            if number > self._round:
                self._round, self._like, self._offset = number, config, offset
                for earlier in range(self._lowest, number):
                    self._pausing -= self._unfinished.pop(earlier, set())
                self._lowest = max(self._lowest, number)
                self._consider(*self._blocked)
        return errand

    def feed_of(self, name: str) -> Feed | None:
        """For a fan-out that another maps over."""
        if name not in self._schedule.feeders.values():
            return None

        def opened() -> None:
            with self._lock:
                self._feeds[name] = feed
                self._consider(*self._schedule.followers[name])

        feed = Feed(opened)
        return feed

    def finished(self, name: str, output: object) -> None:
        with self._lock:
            self._known[name] = self._made[name] = output
            self._unfinished[self._schedule.rounds[name]].discard(name)
            self._pausing.discard(name)
            while self._unfinished.get(self._lowest) == set():
                self._lowest += 1
            self._consider(*self._schedule.followers.get(name, ()), *self._blocked)

    def _consider(self, *names: str) -> None:
        rounds = self._schedule.rounds
        for name in sorted(set(names), key=lambda name: (rounds[name], name)):
            self._blocked.discard(name)
            # In the lowest round that is left, its graph node is about to begin.
            if name in self._taken or rounds[name] <= self._lowest:
                continue
            if (state := self._state_for(name)) is None:
                continue
            if rounds[name] > self._horizon():
                self._blocked.add(name)
                continue
            site = steady_site(self._frame, step := rounds[name] + self._offset).grouped()
            job = functools.partial(self._work, name, site, state)
            self._taken[name] = self._frame.errands.start(name, step, site.group, job, self._like)

    async def _work(self, name: str, base: Site, state: dict[str, Any]) -> Any:
        with unshared(base):
            return await self._nodes[name].output(base, state, self._made, self)

    def _state_for(self, name: str) -> dict[str, Any] | None:
        """`None` until all that it needs is there."""
        node, known, rounds = self._nodes[name], self._known, self._schedule.rounds
        state = {OMITTED: known.get(OMITTED, ())}
        for before in node.after:
            if before in self._unfinished.get(rounds[before], ()):
                if self._schedule.feeders.get(name) != before or before not in self._feeds:
                    return None
                state[before] = self._feeds[before]
        for read, key in node.reads:
            is_omitted = read.origin == "input" and read.key in state[OMITTED]
            if read.origin != "context" and key not in state and not is_omitted:
                if key not in known:
                    return None
                state[key] = known[key]
        return state

    def _horizon(self) -> int:
        """The last round that is sure to come with no pause and no breakpoint before it."""
        rounds, errands = self._schedule.rounds, self._frame.errands
        if "*" in (*errands.before, *errands.after):
            return 0
        stops = [rounds[name] - 1 for name in errands.before if name in rounds]
        stops += [rounds[name] for name in errands.after if name in rounds]
        ahead = [number for number in stops if number >= self._round]
        return min([*ahead, *(rounds[name] for name in self._pausing)], default=len(rounds))
