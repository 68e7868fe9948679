"""Runs a loop's iterations at once, and applies what they did in order."""

from __future__ import annotations

import contextlib
import threading
import types
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from railgraph.core.codec import Codec, UnstorableError
from railgraph.core.errors import Halt, NodeError, OutputError
from railgraph.core.journaling import ABSENT
from railgraph.core.values import isolated
from railgraph.engine.calls import blamed
from railgraph.engine.flow.calling import Caller, deliver
from railgraph.engine.flow.machine import Machine
from railgraph.engine.flow.places import Places
from railgraph.engine.flow.sharing import copies_of, is_equal, items_at_once
from railgraph.engine.flow.spans import named, traced_call
from railgraph.engine.runs import Site
from railgraph.engine.tracing.steps import note
from railgraph.engine.wrappers import repeated
from railgraph.ir.flow import blocks
from railgraph.ir.flow.blocks import Block, Call, Loop, Next, Parallel
from railgraph.ir.flow.scopes import Variable

_UNTOUCHED = object()


@dataclass(slots=True)
class Looper:
    """Runs one parallel loop, and those within it, as one step of the graph."""

    site: Site
    callers: Mapping[blocks.Site, Caller]
    codec: Codec | None
    """For the journal, if the run has one."""

    async def run(
        self, machine: Machine, marks: tuple[str, ...] = (), places: Places | None = None
    ) -> None:
        """Take a machine that has stopped at a loop to where it leaves the loop."""
        assert isinstance(machine.block.end, Next)
        loop = machine.block.end.loop
        plan, places = loop.plan, places or Places.of(loop, self._trace)
        assert isinstance(plan, Parallel)
        items = items_at_once(machine, loop, plan, self.site.run.context.values())
        for path in dict.fromkeys(call.site.path for call in blocks.calls_in(loop.blocks)):
            self._at(path, marks).emit("fan_out", value=len(items))
        before = copies_of(machine, plan.shared - plan.gathered) if len(items) > 1 else {}
        machine.go(loop.again)
        await _Iterations(self, machine, loop, items, marks, places.for_items(items)).run()
        for variable, held in before.items():
            if not is_equal(held, machine.get(variable)):
                message = (
                    f"`{variable.partition('@')[0]}` was changed while `{loop.text}` ran in "
                    "parallel; give each node a copy, or write "
                    "`class Name(ForwardConstruct, parallel=False)`"
                )
                machine.error = Halt(OutputError(message))
        # What could not be read ahead, such as the items of a generator, is taken one at a time.
        inside, index = {*loop.blocks, loop.again}, len(items)
        while machine.error is None and machine.block in inside:
            here = (*marks, f"[{index}]")
            await self.through(machine, inside, here, places, until=loop.blocks[-1])
            if machine.block is loop.blocks[-1]:
                machine.go(loop.again)
            index += 1

    async def through(
        self,
        machine: Machine,
        within: set[Block] | frozenset[Block],
        marks: tuple[str, ...],
        places: Places,
        until: Block | None = None,
        iterations: tuple[_Iterations, int] | None = None,
    ) -> None:
        """Run these blocks, with the calls in them."""
        within = within - {until}
        failed: list[tuple[Site, BaseException | None]] = []
        while True:
            await machine.advance(self.site.driver, within)
            # Once a handler has gone on from a failure, what follows rests on it.
            while failed and machine.error is None:
                site, cause = failed.pop()
                with contextlib.suppress(UnstorableError):
                    await site.keep("failure", cause, codec=self.codec)
            if not machine.stop or (iterations and iterations[0].is_late(iterations[1])):
                return
            place = places.next(machine)
            if isinstance(call := machine.block.end, Call):
                site = self.site.at(*call.site.path, *marks, mark=place)
                await deliver(machine, call, self._call(machine, call, site, failed))
            else:
                await self.run(machine, marks, places.at(place))

    async def _call(
        self,
        machine: Machine,
        call: Call,
        site: Site,
        failed: list[tuple[Site, BaseException | None]],
    ) -> Any:
        assert machine.arguments is not None
        if (anchors := site.run.anchors) is not None:
            anchors.compare(site, site.key("output"), named(call.site, machine.arguments))
        with blamed(site):
            output, cause = (site.recall(slot, self.codec) for slot in ("output", "failure"))
        if cause is not ABSENT:
            raise site.failure(cause)
        if output is ABSENT:
            site.check_running()
            # A call that changes its arguments is made again: its output is not all that it did.
            watched = machine.arguments if call.site.names is None else ()
            before = self._trace(watched)
            with traced_call(site, call.site, machine.arguments, is_anchor=False) as (site, ended):
                try:
                    output = await repeated(site, self.callers[call.site](site, machine))
                except NodeError as error:
                    site.emit("item_failed", text=error.reason)
                    failed.append((site, error.__cause__))
                    raise
                if self._trace(watched) == before:
                    with contextlib.suppress(UnstorableError):
                        await site.keep("output", output, "output", self.codec)
                ended(output)
        kept = machine.outputs[".".join(call.site.path)] = isolated(output)
        site.emit("item_finished", value=kept)
        return output

    def _trace(self, value: object) -> str:
        """Text that is the same for as long as the value is; none if it cannot be stored."""
        with contextlib.suppress(UnstorableError):
            return self.codec.dumps(value) if self.codec else ""
        return ""

    def _at(self, path: tuple[str, ...], marks: tuple[str, ...]) -> Site:
        return self.site.at(*path, *marks)


class _Iterations:
    """Each runs its head on a machine of its own. The loop's machine then takes them in order."""

    def __init__(
        self,
        looper: Looper,
        machine: Machine,
        loop: Loop,
        items: list[Any],
        marks: tuple[str, ...],
        places: Sequence[Places],
    ) -> None:
        assert isinstance(loop.plan, Parallel)
        self._looper, self._machine, self._loop, self._plan = looper, machine, loop, loop.plan
        self._items, self._marks, self._places = items, marks, places
        self._start = Machine(machine.code, loop.body, machine)
        self._inside = frozenset(loop.blocks)
        self._ready: dict[int, tuple[Machine, dict[Variable, types.CellType]]] = {}
        self._taken, self._last = 0, len(items)
        self._taking = threading.Lock()
        self._paused: dict[int, Sequence[Interrupt]] = {}

    async def run(self) -> None:
        await self._looper.site.driver.gather(len(self._items), self._one)
        if self.is_late(len(self._items) - 1):
            note(self._looper.site, cut_short=True)
        waiting = [self._paused[index] for index in sorted(self._paused) if not self.is_late(index)]
        asked = [question for questions in waiting for question in questions]
        for index in filter(self.is_late, self._paused):
            for moot in self._paused[index]:
                del self._looper.site.run.pending[moot.id]
        if asked:
            raise GraphInterrupt(asked)

    def is_late(self, index: int) -> bool:
        """Whether an earlier iteration has ended the loop."""
        return index > self._last

    async def _one(self, index: int) -> None:
        if self.is_late(index):
            return
        fork = Machine(self._start.code, self._loop.body, self._start)
        own = {variable: types.CellType(_UNTOUCHED) for variable in self._plan.private}
        fork.cells.update(own)
        for variable in self._plan.gathered:
            fork.cells[variable] = types.CellType(type(self._start.get(variable))())
        fork.set(self._loop.item, self._items[index])
        marks, places = (*self._marks, f"[{index}]"), self._places[index]
        try:
            await self._looper.through(
                fork, self._plan.head, marks, places, iterations=(self, index)
            )
        except GraphInterrupt as pause:  # the others go on, and ask their questions with it
            self._paused[index] = pause.args[0]
            return
        if fork.error is not None or fork.block not in self._inside:
            self._last = min(self._last, index)
        self._ready[index] = fork, own
        while self._is_next_ready() and self._taking.acquire(blocking=False):
            try:
                while self._is_next_ready():
                    await self._take(*self._ready.pop(self._taken))
                    self._taken += 1
            finally:
                self._taking.release()

    def _is_next_ready(self) -> bool:
        is_going = self._machine.error is None and self._machine.block is self._loop.again
        return is_going and self._taken in self._ready

    async def _take(self, fork: Machine, own: Mapping[Variable, types.CellType]) -> None:
        machine = self._machine
        next(machine.get(self._loop.iterator))
        for variable in self._plan.gathered:
            held = machine.get(variable)
            (held.extend if isinstance(held, list) else held.update)(fork.get(variable))
        for variable, cell in own.items():
            value = fork.get(variable, cell)
            if fork.cells[variable] is not cell:  # its scope began in the iteration
                machine.cells[variable] = fork.cells[variable]
            elif value is cell:
                del machine.cells[variable].cell_contents
            elif value is not _UNTOUCHED:
                machine.set(variable, value)
        machine.outputs |= fork.outputs
        machine.block, machine.error = fork.block, fork.error
        await machine.advance(self._looper.site.driver, self._inside)
        if machine.error is not None or machine.block is not self._loop.again:
            self._last = min(self._last, self._taken)
