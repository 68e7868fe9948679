"""A machine as a LangGraph graph: a node for each of its own, and a state key for each field."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONF, CONFIG_KEY_TASK_ID
from langgraph.channels import EphemeralValue
from langgraph.graph import START
from pydantic import BaseModel
from typing_extensions import TypedDict

from railgraph.core.contracts import Contract, MismatchError, brief
from railgraph.core.errors import ConfigError
from railgraph.core.names import listed
from railgraph.core.records import constraints_of
from railgraph.engine.calls import Work
from railgraph.engine.graph import Builder, Graph
from railgraph.engine.intake import FLOW
from railgraph.engine.machines.intake import MachineIntake
from railgraph.engine.machines.proposing import Proposer, ask_client, router_proposer, step_proposer
from railgraph.engine.machines.visits import REJECTED, MachineNode
from railgraph.engine.tracing.steps import facts_of
from railgraph.ir.machines import Stage
from railgraph.ir.steps import Program, Step

if TYPE_CHECKING:
    from railgraph.engine.builder import Shop


class MachineGraph(Graph):
    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return super().invoke(input, config, **self._giving(config) | kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await super().ainvoke(input, config, **self._giving(config) | kwargs)

    def _giving(self, config: RunnableConfig | None) -> dict[str, Any]:
        """As a subgraph it gives only what it may write, or a parent's reducer would add again."""
        machine = self.plan.program.machine
        if machine is None or CONFIG_KEY_TASK_ID not in (config or {}).get(CONF, {}):
            return {}
        written = {name for stage in machine.stages.values() for name in stage.writes}
        return {"output_keys": [*(name for name in machine.fields if name in written), REJECTED]}

    def bulk_update_state(self, *args: Any, **kwargs: Any) -> NoReturn:
        """`update_state` would go round the gate."""
        raise ConfigError(
            f"the state of `{self.name}` changes only through its gate. To have a person change "
            "it, put approval=True on an edge, and answer with Edit."
        )

    async def abulk_update_state(self, *args: Any, **kwargs: Any) -> NoReturn:
        self.bulk_update_state()


def build(
    program: Program, intake: MachineIntake, shop: Shop, work_of: Callable[[Step, Shop], Work]
) -> Builder:
    machine, gate = intake.gate.machine, intake.gate
    make: Any = TypedDict
    fields, ending = machine.fields, {REJECTED: Annotated[str, EphemeralValue]}
    graph = Builder(
        make("State", {**fields, **ending, FLOW: Any}, total=False),
        input_schema=make("Input", {**fields, FLOW: Any}, total=False),
        output_schema=make("Output", {**fields, **ending}, total=False),
    )
    graph.subgraphs, graph.makes = {}, MachineGraph
    steps = {step.name: step for step in program.steps}
    for name, stage in machine.stages.items():
        propose: Proposer
        if stage.router is not None:
            propose = router_proposer(stage.router, shop)
        elif stage.kind == "handler" and machine.is_served:
            propose = ask_client
        else:
            propose = step_proposer(stage, steps[name], work_of(steps[name], shop.at(name)))
        editor = f"{shop.at(name).within} edge"
        shop.editors[editor] = functools.partial(_edited, machine.state, stage)
        node: Any = MachineNode(
            name, gate, propose, editor, facts_of(steps[name]) if name in steps else {}
        )
        graph.add_node(name, node, destinations=tuple(stage.transitions))
    graph.add_edge(START, machine.entry)
    return graph


def _edited(state: type[BaseModel], stage: Stage, writes: object) -> dict[str, Any]:
    """A slip of a person's leaves the run waiting. The gate judges the edit all the same."""
    if not isinstance(writes, Mapping):
        raise MismatchError(f"it must be a dict of the fields to write, not {brief(writes)}")
    for name, value in writes.items():
        if name not in stage.writes:
            declared = listed(stage.writes) or "nothing"
            raise MismatchError(f"`{stage.name}` writes {declared}, and not {brief(name)}")
        field = state.model_fields[name]
        rules = constraints_of(field)
        hint: Any = Annotated[(field.annotation, *rules)] if rules else field.annotation
        try:
            Contract(hint).edit(value)
        except MismatchError as error:
            raise MismatchError(f"{name}: {error}") from None
    return dict(writes)
