"""Turns a program into a LangGraph graph: a node and a state key for each step."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, assert_never, get_args

from langchain_core.utils.uuid import uuid7
from langgraph._internal._constants import (
    CONF,
    CONFIG_KEY_CHECKPOINT_NS,
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_DURABILITY,
    CONFIG_KEY_REPLAY_STATE,
    CONFIG_KEY_RESUMING,
    CONFIG_KEY_SCRATCHPAD,
)
from langgraph.config import get_config, get_stream_writer
from langgraph.graph import END, START
from typing_extensions import TypedDict

from railgraph.core import hints
from railgraph.core.contracts import Contract, MismatchError, checked
from railgraph.core.drivers import TaskDriver
from railgraph.core.errors import ConfigError, ConflictError, OutputError, StorageError
from railgraph.core.hints import Hint, show
from railgraph.core.settings import Settings
from railgraph.engine import calls, reviews, wrappers
from railgraph.engine.agents.crews import Crew
from railgraph.engine.agents.steps import agent_work
from railgraph.engine.caching.serving import cached
from railgraph.engine.calls import Values, Work
from railgraph.engine.durable.answering import Editors
from railgraph.engine.flow.calling import Caller, function_caller, replaceable, step_caller
from railgraph.engine.flow.graph import FlowGraph
from railgraph.engine.frames import Frame
from railgraph.engine.graph import Builder, Compiled
from railgraph.engine.intake import FLOW, OMITTED, Intake
from railgraph.engine.runs import Site
from railgraph.engine.steps import StepNode
from railgraph.ir import steps as ir
from railgraph.ir.ahead import schedule_of
from railgraph.ir.compat import is_vague
from railgraph.ir.flow import blocks
from railgraph.ir.order import upstream
from railgraph.models import clients
from railgraph.models.resolve import Models
from railgraph.tools import editing

if TYPE_CHECKING:
    from railgraph.runs.database import Database


@dataclass(frozen=True, slots=True)
class Shop:
    """What the steps are built with. `within` names the step that is being built."""

    models: Models
    settings: Settings
    editors: Editors
    db: Database | None
    within: str = ""
    is_vital: bool = True
    """A failure here fails the run. Elsewhere, work that had started early would be for nothing."""

    def at(self, name: str) -> Shop:
        return replace(self, within=f"{self.within}/{name}")


def build(program: ir.Program, intake: Intake, shop: Shop, *, saves: bool = True) -> Builder:
    """With `saves`, nested programs use the checkpointer of the graph around them."""
    inputs = {intake.keys[one.name]: one.hint for one in program.inputs}
    omitted = {OMITTED: list[str]} if intake.has_optional else {}
    place = {FLOW: Any} if program.flow else {}
    types = {**inputs, **omitted, **place, **program.outputs}
    # As a subgraph it writes back its outputs alone. If it returned its inputs too, a parent's
    # reducer would add them again, and two parallel subgraphs would clash over them.
    graph = Builder(
        _schema("State", types),
        input_schema=_schema("Input", {**inputs, **omitted}),
        output_schema=_schema("Output", program.outputs),
    )
    graph.subgraphs = {}
    if program.flow:
        callers = _callers(program.flow, graph, shop, saves=saves)
        flow = FlowGraph(program, intake.keys, callers, runs_ahead=shop.is_vital)
        later = place | {key: types[key] for key in flow.seen.values()}
        flow.add_to(graph, _schema("Reads", inputs | omitted | later), _schema("Place", later))
        return graph
    schedule, nodes = schedule_of(program) if shop.is_vital else None, dict[str, StepNode]()
    for step in program.steps:
        maker = _WorkMaker(step, shop.at(step.name), saves=saves)
        given = {read.name: read.hint for read in step.reads}
        work, seen = maker.work(step.body, given), _seen_by(step, program)
        node = nodes[step.name] = StepNode(step, work, intake.keys, seen, schedule, nodes)
        read = {key: types[key] for one, key in node.reads if one.origin != "context"}
        graph.add_node(step.name, node, input_schema=_schema("Reads", {**read, **omitted}))
        if maker.subgraph is not None:
            graph.subgraphs[step.name] = maker.subgraph
    needed = {name for step in program.steps for name in step.after}
    for step in program.steps:
        # A list of starts is a barrier, so a join runs once however long its branches are. It
        # always opens, because a step that is skipped or has no items still ends.
        starts = list(step.after) if len(step.after) > 1 else (*step.after, START)[0]
        graph.add_edge(starts, step.name)
        if step.name not in needed:
            graph.add_edge(step.name, END)
    return graph


def _seen_by(step: ir.Step, program: ir.Program) -> Iterator[ir.Read]:
    """The state that a review's condition may read: the inputs, and all that ends before it."""
    if not ir.reads_state(step):
        return
    for one in program.inputs:
        yield ir.Read(f"{reviews.UPSTREAM}{one.name}", "input", one.name, one.hint, one.default)
    earlier = upstream({other.name: other.after for other in program.steps}, step.name)
    for other in (other for other in program.steps if other.name in earlier):
        name = f"{reviews.UPSTREAM}{ir.as_identifier(other.name)}"
        yield ir.Read(name, "node", other.name, other.output)


def _callers(
    flow: blocks.Flow, graph: Builder, shop: Shop, *, saves: bool
) -> dict[blocks.Site, Caller]:
    loops = [block.end.loop for block in flow.blocks if isinstance(block.end, blocks.Next)]
    at_once = [b for loop in loops if isinstance(loop.plan, blocks.Parallel) for b in loop.blocks]
    fanned = {call.site for call in blocks.calls_in(at_once)}
    tried = {call.site for call in blocks.calls_in(b for b in flow.blocks if b.handler)}
    callers = {}
    for site in dict.fromkeys(call.site for call in blocks.calls_in(flow.blocks)):
        if site.names is None:
            callers[site] = function_caller(site.step, shop)
            continue
        inside = replace(shop.at(site.label), is_vital=shop.is_vital and site not in tried)
        maker = _WorkMaker(site.step, inside, saves=saves and site not in fanned)
        given = {read.name: read.hint for read in site.step.reads}
        callers[site] = step_caller(site, maker.work(site.step.body, given))
        if maker.subgraph is not None and site not in fanned:
            graph.subgraphs[site.label] = maker.subgraph
    return {site: replaceable(caller) for site, caller in callers.items()}


def _spares_failures(step: ir.Step) -> bool:
    return any(
        (isinstance(layer, ir.FanOut) and layer.collect)
        or (isinstance(layer, ir.Ensemble) and layer.needed < layer.count)
        for layer in ir.layers(step.body)
    )


def _schema(name: str, types: Mapping[str, Hint]) -> Any:
    # LangGraph would take a callable in an `Annotated` for a reducer.
    plain = {k: get_args(h)[0] if hints.get_origin(h) is Annotated else h for k, h in types.items()}
    make: Any = TypedDict
    return make(name, plain, total=False)


class _WorkMaker:
    """Makes the work of one step, from its outermost wrapper in."""

    def __init__(self, step: ir.Step, shop: Shop, *, saves: bool) -> None:
        self.subgraph: Compiled | None = None
        self._step = step
        self._shop = replace(shop, is_vital=False) if _spares_failures(step) else shop
        # The items of a fan-out would share one checkpoint namespace, in whatever order they ran.
        self._saves = saves and not any(
            isinstance(layer, ir.FanOut | ir.Ensemble | ir.Repeat) for layer in ir.layers(step.body)
        )
        self._resources = frozenset(read.name for read in step.reads if read.origin == "context")

    def work(self, body: ir.Body, given: Mapping[str, Hint]) -> Work:
        names = self._step.names
        match body:
            case ir.Script():
                return self._proving(body, given, self._script(body))
            case ir.Think():
                return self._proving(body, given, self._think(body))
            case ir.Nested():
                return self._proving(body, given, self._nested(body))
            case ir.Delegate():
                crew = Crew(body.agent, self._shop, nest)
                return self._proving(body, given, agent_work(body, crew, self._resources, names))
            case ir.FanOut():
                inner = self.work(body.body, {**given, body.item: body.element})
                return wrappers.fan_out_work(body, inner)
            case ir.Ensemble():
                asked = self._think(body.merge) if isinstance(body.merge, ir.Think) else None
                return wrappers.ensemble_work(body, self.work(body.body, given), asked, names)
            case ir.Repeat():
                either = hints.union([given.get(body.feeds, body.output), body.output])
                return wrappers.repeat_work(
                    body, self.work(body.body, {**given, body.feeds: either})
                )
            case ir.Guard() | ir.Review():
                aliases = {ir.as_identifier(read.key): read.name for read in self._step.reads}
                inner = self.work(body.body, given)
                name = f"{self._shop.within} {len([*ir.layers(body)])}"
                if isinstance(body, ir.Guard):
                    return reviews.guard_work(body, inner, name, aliases, self._resources)
                self._shop.editors[name] = Contract(body.output, names).edit
                return reviews.review_work(body, inner, name, aliases, self._resources)
            case _:
                assert_never(body)

    def _script(self, script: ir.Script) -> Work:
        work = calls.script_work(script, self._resources, self._step.names)
        return cached(script, self._step, self._shop, work)

    def _think(self, think: ir.Think) -> Work:
        return cached(think, self._step, self._shop, self._asking(think))

    def _asking(self, think: ir.Think) -> Work:
        wanted: Any = think.model
        shop, model = self._shop, self._shop.models.connect(wanted)
        names, varying = self._step.names, self._varying(think)
        if think.tools:
            if not clients.can_call_tools(model.chat):
                raise ConfigError(
                    f"`{self._step.name}` lists tools, but `{model.name}` cannot call any: it has "
                    "no `bind_tools`"
                )
            shop.editors.update(editing.editors(shop.within, think.tools))
            return calls.agent_work(think, model, names, shop.within, shop.settings, varying)
        return calls.think_work(think, model, names, varying)

    def _varying(self, think: ir.Think) -> list[str] | None:
        """The values that differ between a step's calls of a model, or None if it makes one."""
        varying: list[str] | None = None
        for layer in ir.layers(self._step.body):
            if isinstance(layer, ir.Ensemble) and layer.merge is think:
                return varying and [*varying, ir.VARIANTS]
            if isinstance(layer, ir.Ensemble):
                varying = varying or []
            elif isinstance(layer, ir.FanOut | ir.Repeat):
                changed = layer.item if isinstance(layer, ir.FanOut) else layer.feeds
                varying = [*(varying or ()), changed]
        return varying

    def _proving(self, core: ir.Core, given: Mapping[str, Hint], work: Work) -> Work:
        """`work`, after a check of each value whose type the verifier had to take on trust."""
        names = self._step.names
        unproven = {
            param.name: Contract(param.hint, names)
            for param in core.params
            if param.name in given
            and param.name not in self._resources
            and param.hint not in (Any, given[param.name])
            and is_vague(given[param.name], names)
        }

        async def prove_first(site: Site, values: Values) -> Any:
            proven = dict(values)
            for name in unproven.keys() & values.keys():
                try:
                    proven[name] = unproven[name].coerce(values[name])
                except MismatchError as error:
                    message = f"its input `{name}` is no `{show(unproven[name].hint)}`: {error}"
                    cause = OutputError(message)
                    raise site.failure(cause) from cause
            return await work(site, proven)

        return prove_first if unproven else work

    def _nested(self, nested: ir.Nested) -> Work:
        program, intake = nested.program, Intake(nested.program)
        # Repeated steps need no checkpoints, since the journal has them. A flow's variables do.
        is_apart = not self._saves and program.flow is not None
        saves = self._saves or is_apart
        builder = build(program, intake, self._shop, saves=saves)
        graph = self.subgraph = builder.compile(None if saves else False, name=program.name)
        *_, (last, hint) = program.outputs.items()
        output = Contract(hint, program.steps[-1].names if program.steps else self._step.names)

        async def work(site: Site, values: Values) -> Any:
            state = intake.state(values)
            inside = replace(site.grouped(), write=site.write or get_stream_writer())
            frame = Frame(inside, dict(state), is_saved=saves and site.run.saver is not None)
            config = frame.config(program)
            if frame.is_saved:
                config[CONF] = _checkpoints(site, is_apart=is_apart) | config[CONF]
            frame.errands.trace = config["run_id"] = uuid7()
            try:
                if isinstance(site.driver, TaskDriver):
                    final = await graph.ainvoke(state, config)
                else:
                    final = graph.invoke(state, config)
            except (StorageError, ConflictError) as error:  # no `except` of a flow's may see these
                site.run.halt(error)
            finally:
                await frame.close(sys.exception())
            if last not in frame.values:  # it had ended before the run was resumed
                return final[last]
            with calls.blamed(site):
                value = frame.values[last]
                return checked(value, output, "it") if program.flow else value

        return work


def nest(program: ir.Program, shop: Shop) -> Work:
    """The work of a pipeline that an agent runs. It is kept in the journal, as the agent is."""
    params = tuple(ir.Param(one.name, one.hint, one.source) for one in program.inputs)
    body = ir.Nested(program, params, [*program.outputs.values()][-1])
    names = {name: held for one in program.inputs for name, held in one.names.items()}
    step = ir.Step(program.name, body, (), (), "unknown", program.source, names)
    shop = replace(shop, is_vital=False)  # the agent is told of a failure, and goes on
    return _WorkMaker(step, shop, saves=False).work(body, {one.name: Any for one in params})


def work_of(step: ir.Step, shop: Shop) -> Work:
    """The work of a machine's node. A cycle may repeat it, so it is kept in the journal."""
    given = {read.name: read.hint for read in step.reads}
    return _WorkMaker(step, shop, saves=False).work(step.body, given)


def _checkpoints(site: Site, *, is_apart: bool) -> dict[str, Any]:
    """Where a nested graph is saved. LangGraph would know a fan-out's items by their order."""
    run = site.run
    own: dict[str, Any] = {CONFIG_KEY_CHECKPOINTER: run.saver}
    if run.writes_at_once:
        own[CONFIG_KEY_DURABILITY] = "sync"
    if not is_apart:
        return own
    around = get_config()[CONF]
    return (
        around
        | own
        | {
            CONFIG_KEY_CHECKPOINT_NS: f"{run.namespace}|item:{site.key('graph')}".lstrip("|"),
            CONFIG_KEY_SCRATCHPAD: replace(
                around[CONFIG_KEY_SCRATCHPAD], subgraph_counter=lambda: 0
            ),
            CONFIG_KEY_RESUMING: True,
            CONFIG_KEY_REPLAY_STATE: None,
        }
    )
