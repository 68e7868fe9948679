"""What an agent class compiles to."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.graph import Graph as Drawing

from railgraph.engine.graph import Builder, Compiled, Graph

_ENDING = ("report", "stop_reason", "stop_detail")


class AgentBuilder(Builder):
    topology: Compiled


class CompiledGraph(Graph):
    """A compiled agent. It can be invoked, be another's child or stage, or be a node."""

    def as_node(self, name: str | None = None, *, inputs: Any = Any, outputs: Any = str) -> Any:
        """A node of a pipeline, which takes a task of type `inputs` and gives an `outputs`."""
        written: Any = self.plan.pipeline._as_lowerable()
        return written._as_node(self, name, inputs, outputs, sys._getframe(1))

    def _as_part(self) -> Any:
        written: Any = self.plan.pipeline._as_lowerable()
        return written._as_node(self, None, Any, str, None)

    def invoke(self, *args: Any, **kwargs: Any) -> Any:
        return super().invoke(*args, **kwargs, in_steps=False)

    async def ainvoke(self, *args: Any, **kwargs: Any) -> Any:
        return await super().ainvoke(*args, **kwargs, in_steps=False)

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        view = _View(self, kwargs)
        with contextlib.closing(super().stream(input, config, **view.options)) as chunks:
            for chunk in chunks:
                yield from view.of(chunk)

    async def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        view = _View(self, kwargs)
        async with contextlib.aclosing(super().astream(input, config, **view.options)) as chunks:
            async for chunk in chunks:
                for seen in view.of(chunk):
                    yield seen

    def get_graph(
        self, config: RunnableConfig | None = None, *, xray: int | bool = False
    ) -> Drawing:
        return self._topology().get_graph(config, xray=xray)

    async def aget_graph(
        self, config: RunnableConfig | None = None, *, xray: int | bool = False
    ) -> Drawing:
        return self.get_graph(config, xray=xray)

    def _topology(self) -> Compiled:
        assert isinstance(self.builder, AgentBuilder)
        return self.builder.topology


class _View:
    """The topology runs inside the graph's one node. A stream shows it as the graph itself."""

    def __init__(self, graph: CompiledGraph, given: dict[str, Any]) -> None:
        self.options = {name: value for name, value in given.items() if name != "in_steps"}
        self._is_changed = given.get("in_steps", True) and given.get("version", "v1") == "v1"
        self._name, self._is_deep = graph.name, given.get("subgraphs", False)
        mode = given.get("stream_mode") or graph.stream_mode
        self._is_one_mode = isinstance(mode, str)
        if self._is_changed:
            self.options |= {
                "subgraphs": True,
                "stream_mode": [mode] if self._is_one_mode else mode,
            }

    def of(self, chunk: Any) -> Iterator[Any]:
        if not self._is_changed:
            yield chunk
            return
        place, mode, data = chunk
        depth = next((n for n, one in enumerate(place) if one.startswith(f"{self._name}:")), None)
        if depth is not None:
            place = (*place[:depth], *place[depth + 1 :])
            if len(place) > depth and not self._is_deep:
                return
            if mode == "updates" and len(place) == depth and "__interrupt__" in data:
                return  # the graph says it again
        elif mode == "updates" and self._name in data:
            own = data[self._name] or {}
            data = {self._name: {name: own[name] for name in _ENDING if name in own}}
        elif mode == "updates" and not data.get("__interrupt__", True):
            return
        parts = (*[place] * self._is_deep, *[mode] * (not self._is_one_mode), data)
        yield parts if len(parts) > 1 else data
