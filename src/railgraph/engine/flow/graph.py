"""The graph of a flow: a node for each place where it stops, and an edge for each way on."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal._config import DEFAULT_RECURSION_LIMIT
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

from railgraph.core.codec import UnstorableError
from railgraph.core.errors import Halt, NodeError, OutputError
from railgraph.core.journaling import ABSENT
from railgraph.core.values import isolated
from railgraph.engine.ahead.calls import Scout, make_call, site_of
from railgraph.engine.ahead.collecting import collected, note_edit, step_number
from railgraph.engine.calls import blamed
from railgraph.engine.flow.calling import Caller, deliver
from railgraph.engine.flow.loops import Looper
from railgraph.engine.flow.machine import Code, Machine
from railgraph.engine.flow.snapshots import Snapshots
from railgraph.engine.frames import Frame
from railgraph.engine.intake import FLOW
from railgraph.engine.nodes import GraphNode, State, note_pause, reported, values_of
from railgraph.engine.runs import Site
from railgraph.engine.tracing.steps import current, traced
from railgraph.ir.flow import blocks, routes
from railgraph.ir.flow.blocks import ENTRY, OUTPUT, Call, Finish, Next
from railgraph.ir.flow.stretches import stretches_of
from railgraph.ir.steps import Program, Read, reads_state

_AGAIN = "__again__"
_MADE = "made"


@dataclass(slots=True)
class _Going:
    """A flow that this process has under way."""

    machine: Machine
    held: BaseException | None = None
    """A failure that waits until the work before it is in a checkpoint."""


class FlowGraph:
    def __init__(
        self,
        program: Program,
        keys: Mapping[str, str],
        callers: Mapping[blocks.Site, Caller],
        *,
        runs_ahead: bool,
    ) -> None:
        assert program.flow is not None
        self.program, self.flow, self.callers = program, program.flow, callers
        self.code = Code(self.flow)
        self.stretches = stretches_of(self.flow) if runs_ahead else {}
        self.early = {one.call.site for some in self.stretches.values() for one in some[1:]}
        """The calls that may have been started before the flow comes to them."""
        self.ways = routes.routes(self.flow)
        given = [(one, "input") for one in program.inputs] + [
            (c, "context") for c in program.context
        ]
        self.reads = [
            (Read(one.name, origin, one.name, one.hint), keys.get(one.name, one.name))  # type: ignore[arg-type]
            for one, origin in given
            if one.name in self.flow.parameters
        ]
        is_reviewed = any(map(reads_state, program.steps))
        self.seen = {**keys, **{name: name for name in program.outputs}} if is_reviewed else {}
        """What a review's condition may read, with its key in the state."""
        self.defaults = {one.name: one.default for one, _ in given if not one.required}

    @functools.cached_property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.program, self.code)

    def add_to(self, graph: StateGraph[Any, Any, Any, Any], first: Any, later: Any) -> None:
        """`first` and `later` are the schemas of what the nodes read."""
        [start] = self.ways[routes.START]
        ends = [(name, block.end) for block, name in self.code.stops.items()]
        loops = {name: _about(end.loop) for name, end in ends if isinstance(end, Next)}
        graph.add_edge(START, start)
        for name, onward in [*self.ways.items()][1:]:
            node = _FlowNode(self, name, is_first=name == start)
            graph.add_node(
                name, node, input_schema=first if name == start else later, metadata=loops.get(name)
            )
            if any(onward.values()) or name in loops:
                labels = {to: label or to for to, label in onward.items()}
                targets: Any = {label: to for to, label in labels.items()}
                graph.add_conditional_edges(name, _Router(name, labels), targets)
            else:
                graph.add_edge(name, next(iter(onward), END))


def _about(loop: blocks.Loop) -> dict[str, str]:
    """What a drawing shows in the node of a parallel loop, whose branches are no edges."""
    ends = (block.end for block in loop.blocks)
    tests = dict.fromkeys(end.labels[0] for end in ends if isinstance(end, blocks.Branch))
    return {"in parallel": loop.text} | ({"branches on": "; ".join(tests)} if tests else {})


class _Router(Runnable[State, Any]):
    def __init__(self, node: str, labels: Mapping[str, str]) -> None:
        self.name = "route"
        self._node, self._labels = node, labels

    def invoke(self, input: State, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if (onward := input[FLOW]["next"]) is not None:
            return self._labels[onward]
        return Send(self._node, {FLOW: input[FLOW], _AGAIN: True})

    async def ainvoke(self, input: State, config: RunnableConfig | None = None, **kw: Any) -> Any:
        return self.invoke(input)


class _FlowNode(GraphNode):
    """Makes one call, or runs one parallel loop, and then the Python up to the next.

    If that Python fails, a checkpointer would lose the call with it. So the node ends with the
    state from just after the call, and the failure is raised by the node that runs next.
    """

    def __init__(self, graph: FlowGraph, name: str, *, is_first: bool) -> None:
        self.name = self._name = name
        self._graph, self._is_first = graph, is_first

    async def update(self, frame: Frame, base: Site, state: State) -> State:
        # The flow's own graph has no limit on steps, but a graph that a node invokes keeps its own.
        config: Any = {**(var_child_runnable_config.get() or {})}
        config["recursion_limit"] = DEFAULT_RECURSION_LIMIT
        var_child_runnable_config.set(config)
        base.check_running()
        here = base.at(ENTRY)
        stored = {} if self._is_first and _AGAIN not in state else state[FLOW]
        kept = None
        if frame.flow is None:
            with blamed(here):
                made = here.recall(_MADE)  # the process died between the call and the checkpoint
            kept = None if made is ABSENT else {"saved": made["saved"]}
            with current(here):  # a machine keeps the context variables that it is made with
                frame.flow = _Going(self._machine(frame, here, state, kept or stored))
            frame.flow.machine.outputs |= {} if made is ABSENT else made["outputs"]
        going = frame.flow
        assert isinstance(going, _Going)
        if going.held is not None:
            raise going.held
        machine = going.machine
        machine.state = {name: state[key] for name, key in self._graph.seen.items() if key in state}
        await machine.advance(here.driver)
        try:
            if kept is None and machine.stop == self._name:
                kept = await self._work(frame, base, machine)
                await machine.advance(here.driver)
            if machine.error is not None:
                raise _failure(machine, here)
            if self._name == OUTPUT:
                assert machine.stop == OUTPUT
                with blamed(here):
                    return {**_storable(machine.outputs, frame), FLOW: None}
            with blamed(here):
                onward = {"next": machine.stop, "saved": self._save(frame, machine)}
        except (NodeError, GraphBubbleUp) as error:
            if kept is None:
                if isinstance(error, GraphInterrupt):
                    note_pause(here, error)
                raise
            if isinstance(error, GraphBubbleUp):  # it is asked again, in a step of its own
                frame.flow = None
            going.held, onward = error, {"next": None, **kept}
        finally:
            frame.values.update(machine.outputs)
        outputs, machine.outputs = machine.outputs, {}
        return {**_storable(outputs, frame), FLOW: onward}

    def _machine(self, frame: Frame, here: Site, state: State, stored: State) -> Machine:
        graph = self._graph
        if (tracer := here.run.tracer) is not None:
            tracer.hide(graph.snapshots.secrets())
        if stored:
            with blamed(here):
                return graph.snapshots.load(stored["saved"], frame.site)
        names = next((one.names for one in graph.program.inputs), {})
        given = values_of(graph.reads, names, frame.values, here, state)
        inputs = {read.name for read, _ in graph.reads if read.origin == "input"}
        given |= isolated({name: value for name, value in given.items() if name in inputs})
        machine = Machine(graph.code, graph.flow.blocks[0])
        for name, value in (graph.defaults | given).items():
            machine.set(name, value)
        return machine

    def _save(self, frame: Frame, machine: Machine) -> State | None:
        if not frame.is_saved:
            return None
        return self._graph.snapshots.save(machine, frame.site)

    async def _work(self, frame: Frame, base: Site, machine: Machine) -> State | None:
        """Do what the machine has stopped for, and give what to keep if the run then fails."""
        end = machine.block.end
        if isinstance(end, Finish):
            if base.run.anchors is not None:
                base.run.anchors.require_reached(base.at(ENTRY))
            machine.outputs[OUTPUT] = machine.get(end.value)
            return None
        if isinstance(end, Next):
            return await self._loop(frame, base, machine, end.loop)
        assert isinstance(end, Call)
        reports: list[Callable[[], None]] = []
        if not await deliver(machine, end, self._call(frame, base, machine, end, reports)):
            return None
        kept = self._kept(frame, machine)
        if kept is not None and base.run.writes_at_once:
            made = {**kept, "outputs": _storable(machine.outputs, frame)}
            await base.at(ENTRY).keep(_MADE, made, "output")
        for report in reports:  # only now is it true that the call will not be made again
            report()
        return kept

    def _kept(self, frame: Frame, machine: Machine) -> State | None:
        with contextlib.suppress(OutputError):  # the code that follows may yet drop the culprit
            return {"saved": saved} if (saved := self._save(frame, machine)) else None
        return None

    async def _call(
        self,
        frame: Frame,
        base: Site,
        machine: Machine,
        call: Call,
        reports: list[Callable[[], None]],
    ) -> Any:
        if self._graph.stretches:
            await note_edit(frame)
        name, scout = ".".join(call.site.path), self._scout(frame, machine, call)
        errand = scout.enter(machine) if scout else None
        if (output := await collected(errand, frame)) is not ABSENT:
            machine.outputs[name] = isolated(output)
            return output
        site, caller = base.at(*call.site.path), self._graph.callers[call.site]
        if is_early := call.site in self._graph.early:
            step = step_number(var_child_runnable_config.get())
            site = site_of(frame, call, step, machine.arguments)
        with reported(site) as finished:
            output = await make_call(call.site, caller, site, machine, is_journalled=is_early)
            kept = machine.outputs[name] = isolated(output)
            reports.append(functools.partial(finished, kept))
        if scout is not None:
            scout.finished(output)
        return output

    def _scout(self, frame: Frame, machine: Machine, call: Call) -> Scout | None:
        if not isinstance(scout := frame.lead, Scout) or not scout.covers(call):
            stretch = self._graph.stretches.get(machine.block)
            if stretch is None or not frame.site.run.settings.run_ahead:
                return None
            scout = frame.lead = Scout(stretch, frame, machine, self._graph.callers)
        return scout

    async def _loop(
        self, frame: Frame, base: Site, machine: Machine, loop: blocks.Loop
    ) -> State | None:
        codec = self._graph.snapshots.codec(base) if base.run.journal else None
        paths = dict.fromkeys(call.site.path for call in blocks.calls_in(loop.blocks))
        site, anchors = base, base.run.anchors
        if anchors is not None:
            if (taken := await anchors.take(base, self._name, {})) is None:
                anchors.require_reached(base.at(ENTRY))
            site = taken or base
        with contextlib.suppress(NodeError), contextlib.ExitStack() as stack:
            ends = {path: stack.enter_context(reported(base.at(*path))) for path in paths}
            site = stack.enter_context(
                traced(site, "loop", self._name, None, "loop", place=site.place)
            )
            await Looper(site, self._graph.callers, codec).run(machine)
            if machine.error is not None and isinstance(
                error := _failure(machine, base.at(ENTRY)), NodeError
            ):
                raise error
            for path, finished in ends.items():
                finished(machine.outputs.get(".".join(path)))
        if anchors is not None and machine.error is None:
            anchors.require_reached(site.at(ENTRY))
        is_over = machine.error is None and machine.block is loop.done
        return self._kept(frame, machine) if is_over else None


def _storable(outputs: State, frame: Frame) -> State:
    """A node's output is only a copy, and is left out if it cannot be stored."""
    kept = dict(outputs)
    for name, value in outputs.items() if frame.is_saved else ():
        try:
            frame.site.run.codec.dumps(value)
        except UnstorableError as error:
            if name == OUTPUT:
                raise OutputError(f"its value cannot be stored: {error}") from None
            del kept[name]
    return kept


def _failure(machine: Machine, here: Site) -> BaseException:
    error = machine.error.error if isinstance(machine.error, Halt) else machine.error
    assert error is not None
    if isinstance(error, GraphBubbleUp) or not isinstance(error, Exception):
        return error
    return machine.failures.get(id(error)) or here.failure(error)
