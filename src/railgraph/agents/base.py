"""`BaseGraph`, from which every agent derives, and `SimpleGraph`, which asks no model."""

from __future__ import annotations

import asyncio
import inspect
import re
import sys
from collections.abc import Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from pydantic import BaseModel

from railgraph.agents.methods import called
from railgraph.agents.state import BaseContext, BaseState, ReactArgsSchema, SubagentPolicy
from railgraph.agents.topology import Drawing, Drawn
from railgraph.core.source import Source
from railgraph.engine import compiler
from railgraph.engine.agents.compiled import CompiledGraph
from railgraph.engine.compiler import CompileOptions
from railgraph.ir.agents import END, START
from railgraph.pipeline.parts import Home, Part

if TYPE_CHECKING:
    from railgraph.agents.blueprints import Blueprint

_UNSET: Any = object()
"""An argument that was left out, so that the class's own value stands."""


class AgentOptions(TypedDict, total=False):
    """The keywords of `BaseGraph`, for a subclass to pass on."""

    name: str
    description: str
    args_schema: type[BaseModel]
    subagent_policy: SubagentPolicy | None
    max_iterations: int | None


def _place(frame: FrameType, *inside: str) -> tuple[Source, Home]:
    """A postponed annotation may name a local reducer, as well as a local type."""
    while frame.f_back and frame.f_code.co_name in inside:
        frame = frame.f_back
    home = Home.of_frame(frame)
    is_local = frame.f_locals is not frame.f_globals
    own = {k: v for k, v in frame.f_locals.items() if inspect.isfunction(v)} if is_local else {}
    return Source.of_frame(frame), Home(home.module, {**own, **home.names})


class BaseGraph(Drawing):
    """An agent with a topology of its own, which a subclass draws in `build_topology`.

    Each option is an attribute of the class, and an argument that replaces it for one instance.
    A hook or a node gets the state, and `config` and `runtime` if it has such parameters. It gives
    the fields that it changes. It runs once, however often the run is resumed.
    """

    _UNSET = _UNSET
    name: str = "base_graph"
    description: str = ""
    args_schema: type[BaseModel] = ReactArgsSchema
    state_schema: type = BaseState
    context_schema: type = BaseContext
    subagent_policy: SubagentPolicy | None = None
    max_iterations: int | None = None
    include_in_progress: bool | None = True
    _source: Source
    _home: Home
    _is_named = False

    def __init_subclass__(cls, **others: Any) -> None:
        super().__init_subclass__(**others)
        cls._source, cls._home = _place(sys._getframe(1), "__init_subclass__", "__new__")
        cls._is_named = cls._is_named or "name" in vars(cls)
        if not cls._is_named:
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()

    def __init__(
        self,
        state_schema: type = _UNSET,
        context_schema: type = _UNSET,
        *,
        name: str = _UNSET,
        description: str = _UNSET,
        args_schema: type[BaseModel] = _UNSET,
        subagent_policy: SubagentPolicy | None = _UNSET,
        max_iterations: int | None = _UNSET,
        include_in_progress: bool | None = _UNSET,
    ) -> None:
        at, home = _place(sys._getframe(1), "__init__")
        if not home.module.get("__name__", "").startswith("railgraph.cli."):
            self._source = at
        own = getattr(self, "_home", home)
        self._home = Home(home.module, {**own.names, **home.names})
        self._set(
            state_schema=state_schema,
            context_schema=context_schema,
            name=name,
            description=description,
            args_schema=args_schema,
            subagent_policy=subagent_policy,
            max_iterations=max_iterations,
            include_in_progress=include_in_progress,
        )

    def _set(self, **options: object) -> None:
        for option, value in options.items():
            if value is not _UNSET:
                setattr(self, option, value)

    def build_topology(self) -> None:
        """Call `add_node`, `add_edge` and `add_conditional_edges`."""

    def entry_hook(self, state: Any, config: Any = None, runtime: Any = None) -> Any:
        """Runs before the first node."""

    def exit_hook(self, state: Any, config: Any = None, runtime: Any = None) -> Any:
        """Runs after the last node, and after a limit has stopped the agent, but not an error."""

    async def aentry_hook(self, state: Any, config: Any = None, runtime: Any = None) -> Any:
        """What an async run calls in place of `entry_hook`, if a subclass has both."""
        return await asyncio.to_thread(called, self.entry_hook, state)

    async def aexit_hook(self, state: Any, config: Any = None, runtime: Any = None) -> Any:
        """What an async run calls in place of `exit_hook`, if a subclass has both."""
        return await asyncio.to_thread(called, self.exit_hook, state)

    def compile_graph(
        self,
        compiled_subgraphs: Sequence[object] | None = None,
        compiled_subgraphs_front: Sequence[object] | None = None,
        compiled_subgraphs_back: Sequence[object] | None = None,
    ) -> CompiledGraph:
        """The agent as a child or a stage, or a `CompileError` with every problem in it."""
        lists = (compiled_subgraphs, compiled_subgraphs_front, compiled_subgraphs_back)
        return _compiled(self._blueprint(lists, is_root=False), {})

    def compile_as_root(
        self,
        compiled_subgraphs: Sequence[object] | None = None,
        compiled_subgraphs_front: Sequence[object] | None = None,
        compiled_subgraphs_back: Sequence[object] | None = None,
        *,
        max_depth: int | None = None,
        **options: Unpack[CompileOptions],
    ) -> CompiledGraph:
        """The top of a hierarchy. The options are those of `railgraph.compile`, for all of it."""
        lists = (compiled_subgraphs, compiled_subgraphs_front, compiled_subgraphs_back)
        given = tuple(name for name, value in options.items() if value is not None)
        return _compiled(self._blueprint(lists, max_depth=max_depth, options=given), options)

    def as_node(
        self, name: str | None = None, *, inputs: Any = Any, outputs: Any = str
    ) -> Part[Any]:
        """A node of a pipeline, which takes a task of type `inputs` and gives an `outputs`."""
        return self._as_lowerable()._as_node(self, name, inputs, outputs, sys._getframe(1))

    def _as_part(self) -> Part[Any]:
        return self._as_lowerable()._as_node(self, None, Any, str, None)

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        from railgraph.drawing.notebook import bundle

        return bundle(self, self)

    def _as_lowerable(self) -> Blueprint:
        return self._blueprint((None, None, None))

    def _blueprint(self, lists: Sequence[Sequence[object] | None], **how: Any) -> Blueprint:
        from railgraph.agents.blueprints import Blueprint

        return Blueprint(self, lists, **how)


class SimpleGraph(BaseGraph):
    """One step of plain Python: a stage before or after an agent's work, or a child."""

    def computation_node(self, state: Any, config: Any) -> Any:
        """Give the fields that change. As a child, its parent's model is told `report`."""
        raise NotImplementedError

    def build_topology(self) -> None:
        drawing = self._drawing()
        drawing.nodes.append(Drawn("computation_node", self.computation_node, self._source))
        drawing.chain([START, "computation_node", END], self._source)


def _compiled(blueprint: Blueprint, options: CompileOptions) -> CompiledGraph:
    graph = compiler.compile(blueprint, **options)
    assert isinstance(graph, CompiledGraph)
    return graph
