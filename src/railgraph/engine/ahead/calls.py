"""Starts the later calls of a flow that do not need the one at which it stands."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import threading
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config

from railgraph.core.codec import UnstorableError
from railgraph.core.journaling import ABSENT
from railgraph.engine.ahead.collecting import steady_site, step_number
from railgraph.engine.ahead.errands import Errand
from railgraph.engine.ahead.foreseeing import Foresight
from railgraph.engine.calls import blamed, unshared
from railgraph.engine.flow.calling import Caller
from railgraph.engine.flow.machine import Arguments, Machine
from railgraph.engine.flow.spans import named, traced_call
from railgraph.engine.frames import Frame
from railgraph.engine.nodes import reported
from railgraph.engine.runs import Site
from railgraph.ir.flow.blocks import Call
from railgraph.ir.flow.blocks import Site as Place
from railgraph.ir.flow.stretches import Stretch

_GRACE = 0.01
"""Seconds by which a call lets those before it go first, so that quick ones keep their order."""


class Scout:
    """Of one pass through one stretch. The flow still makes each call, and is handed its output."""

    def __init__(
        self, stretch: Stretch, frame: Frame, machine: Machine, callers: Mapping[Place, Caller]
    ) -> None:
        self._frame, self._callers = frame, callers
        self._like: Any = var_child_runnable_config.get()
        self._machine = Machine(machine.code, machine.block, machine)
        self._calls = stretch
        before, after = frame.errands.before, frame.errands.after
        for place, call in enumerate(one.call for one in self._calls):
            if "*" in (*before, *after) or call.site.label in after:
                stretch = stretch[: place + 1]
            if place and call.site.label in before:
                stretch = stretch[:place]
        self._stretch, self._at = stretch, -1
        self._outputs: dict[int, Any] = {}
        held = {name: machine.get(name, ABSENT) for name in machine.cells}
        self._sight = Foresight({k: v for k, v in held.items() if v is not ABSENT}, self._outputs)
        self._taken: dict[int, tuple[Errand | None, Arguments | None]] = {}
        self._lock = threading.Lock()

    def covers(self, call: Call) -> bool:
        return self._at + 1 < len(self._stretch) and self._calls[self._at + 1].call is call

    def enter(self, machine: Machine) -> Errand | None:
        """The flow has come to its next call. This gives that, if it has been started."""
        with self._lock:
            self._at += 1
            errand, foreseen = self._taken.setdefault(self._at, (None, None))
            if errand is not None and not _is_same(foreseen, machine.arguments):
                errand.group.stopped, errand, self._stretch = True, None, ()
            self._consider()
        return errand

    def finished(self, output: object, place: int | None = None) -> None:
        with self._lock:
            self._outputs[self._at if place is None else place] = output
            self._consider()

    def _consider(self) -> None:
        due = next(n for n in range(self._at, len(self._calls) + 1) if n not in self._outputs)
        for place in range(due + 1, len(self._stretch)):
            term = self._stretch[place].arguments
            if place in self._taken or not term.needs <= self._outputs.keys():
                continue
            try:
                arguments = self._sight.arguments(term, self._stretch[place].changed)
            except Exception:
                self._stretch = self._stretch[:place]  # code of the user's may run from here on
                return
            call, step = self._calls[place].call, step_number(self._like) + place
            if call.site.names is None and self._sight.has_made(arguments):
                self._taken[place] = None, None  # a function may give back the very list
                continue
            site = site_of(self._frame, call, step, arguments).grouped()
            job = functools.partial(self._work, place, site, arguments)
            given = call.site.label, step, site.group, job, self._like
            errand = self._frame.errands.start(*given, 0 if term.needs else _GRACE)
            self._taken[place] = errand, arguments

    async def _work(self, place: int, site: Site, arguments: Arguments) -> Any:
        foreseen = self._calls[place]
        fork = Machine(self._machine.code, foreseen.block, self._machine)
        fork.stop, fork.arguments = foreseen.call.site.label, arguments
        fork.share_context()
        with unshared(site), reported(site) as finished:
            caller = self._callers[foreseen.call.site]
            output = await make_call(foreseen.call.site, caller, site, fork, is_journalled=True)
            finished(output)
        self.finished(output, place)
        return output


def site_of(frame: Frame, call: Call, step: int, arguments: Arguments | None) -> Site:
    """The arguments are part of its place, since the code that makes them may be mended."""
    run, text = frame.site.run, ""
    if run.journal is not None:
        with contextlib.suppress(UnstorableError):
            text = run.codec.dumps(arguments)
    digest = hashlib.blake2b(text.encode(), digest_size=12).hexdigest()
    return steady_site(frame, step, digest).at(*call.site.path)


async def make_call(
    place: Place, caller: Caller, site: Site, machine: Machine, *, is_journalled: bool
) -> Any:
    """One that is not journalled is kept with the flow's variables, or comes from a fork."""
    if (anchors := site.run.anchors) is not None:
        if taken := await anchors.take(site, place.label, named(place, machine.arguments)):
            site, is_journalled = taken, is_journalled or taken.has("output")
            if (cause := site.recall("failure")) is not ABSENT:
                raise site.failure(cause)
        elif not is_journalled:
            anchors.require_reached(site)
    with traced_call(site, place, machine.arguments, is_anchor=True) as (site, ended):
        work = _journalled(caller, site, machine) if is_journalled else caller(site, machine)
        ended(output := await work)
    return output


async def _journalled(caller: Caller, site: Site, machine: Machine) -> Any:
    with blamed(site):
        output = site.recall("output")
    if output is ABSENT:
        output = await caller(site, machine)
        with contextlib.suppress(UnstorableError):  # the flow may yet drop it
            await site.keep("output", output, "output")
    return output


def _is_same(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    if type(one) is dict:
        return _is_same([*one.items()], [*other.items()])
    if type(one) in (list, tuple):
        return len(one) == len(other) and all(map(_is_same, one, other))
    if type(one) in (float, complex):
        return repr(one) == repr(other)  # NaN too
    return type(one) in (str, bytes, int) and bool(one == other)
