"""`ReactGraph`: a model that calls tools and children until it reports."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

from langchain_core.messages import SystemMessage

from railgraph.agents.base import _UNSET, AgentOptions, BaseGraph
from railgraph.agents.methods import called
from railgraph.agents.topology import Drawn, Way
from railgraph.engine.agents.code import areason, reason
from railgraph.ir.agents import END, START, BuiltIn, Role
from railgraph.models.transcripts import text_of
from railgraph.pipeline.parts import Composite
from railgraph.tools.declaring import name_of

_BUILT_IN: dict[str, BuiltIn] = {
    "system": "system",
    "reasoning": "reasoning",
    "tool": "tool",
    "empty_back": "pass",
    "final_back": "pass",
}


class ReactOptions(AgentOptions, total=False):
    """The keywords of `ReactGraph`, for a subclass to pass on."""

    model: object
    tools: Sequence[object]
    compiled_subgraphs: Sequence[object]
    compiled_subgraphs_front: Sequence[object]
    compiled_subgraphs_back: Sequence[object]
    message_system: object
    message_reasoning: object
    max_history_tokens: int
    include_in_progress: bool | None


class ReactGraph(BaseGraph):
    """An agent whose model calls tools and other agents until it has a report.

    front stages → system → reasoning ⇄ tool → empty_back → back stages → final_back.

    `message_system` leads every request, and `message_reasoning` ends it. Each is a text, or a
    method that makes one from the state. With no `model`, it uses that of the run's context.
    """

    model: Any = None
    tools: Sequence[object] = ()
    compiled_subgraphs: Sequence[object] = ()
    compiled_subgraphs_front: Sequence[object] = ()
    compiled_subgraphs_back: Sequence[object] = ()
    message_system: Any = None
    message_reasoning: Any = None
    max_history_tokens: int = 100_000

    def __init__(
        self,
        state_schema: type = _UNSET,
        context_schema: type = _UNSET,
        *,
        model: object = _UNSET,
        tools: Sequence[object] = _UNSET,
        compiled_subgraphs: Sequence[object] = _UNSET,
        compiled_subgraphs_front: Sequence[object] = _UNSET,
        compiled_subgraphs_back: Sequence[object] = _UNSET,
        message_system: object = _UNSET,
        message_reasoning: object = _UNSET,
        max_history_tokens: int = _UNSET,
        include_in_progress: bool | None = _UNSET,
        **options: Unpack[AgentOptions],
    ) -> None:
        super().__init__(
            state_schema, context_schema, include_in_progress=include_in_progress, **options
        )
        self._set(
            model=model,
            tools=tools,
            compiled_subgraphs=compiled_subgraphs,
            compiled_subgraphs_front=compiled_subgraphs_front,
            compiled_subgraphs_back=compiled_subgraphs_back,
            message_system=message_system,
            message_reasoning=message_reasoning,
            max_history_tokens=max_history_tokens,
        )

    def build_topology(self) -> None:
        drawing, at = self._drawing(), self._source

        def stages(given: Sequence[object], role: Role) -> list[str]:
            drawn = [Drawn(name_in_graph(one), one, at, role=role) for one in given]
            drawing.nodes += drawn
            return [one.name for one in drawn]

        def add(*names: str) -> None:
            drawing.nodes += [Drawn(name, None, at, _BUILT_IN[name]) for name in names]

        drawing.chain([START, *stages(drawing.front, "front"), "system", "reasoning"], at)
        add("system", "reasoning", "tool", "empty_back")
        onward = {"again": "reasoning", "done": "empty_back"}
        drawing.ways.append(Way(("reasoning",), {"tool": "tool", **onward}, at))
        drawing.ways.append(Way(("tool",), onward, at))
        drawing.chain(["empty_back", *stages(drawing.back, "back"), "final_back", END], at)
        add("final_back")

    def system(self, state: Any, config: Any = None, runtime: Any = None) -> Any:
        """Runs once. The system messages that it gives are the model's instructions."""
        given = self.message_system
        said = called(given, state) if callable(given) else given
        return {"messages": [SystemMessage(self._instructions(said))]}

    def reasoning(self, state: Any, config: Any = None, runtime: Any = None) -> Any:
        """Ask the model, with `state["messages"]`. It gives `{"messages": [reply]}`."""
        return reason(state)

    async def areasoning(self, state: Any, config: Any = None, runtime: Any = None) -> Any:
        """`reasoning`, for an `async def` to await or to override."""
        return await areason(state)

    def _handle_tool_call(
        self, tool_call: dict[str, Any], state: Any, config: Any = None, runtime: Any = None
    ) -> dict[str, Any] | str:
        """Give the call that is to go to the gate, or a text to answer it in the tool's place."""
        return tool_call

    def _instructions(self, given: object) -> str:
        if given is None:
            return f"You are {self.name}. {self.description}".strip()
        return text_of(given)

    def _own_tools(self) -> Sequence[object]:
        return ()


def name_in_graph(work: object) -> str:
    return work._options.name if isinstance(work, Composite) else name_of(work)
