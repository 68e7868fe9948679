"""Which of the things in a module is the pipeline, machine or agent that a target means."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from railgraph.agents.base import BaseGraph
from railgraph.agents.blueprints import AgentNode, Blueprint
from railgraph.core import hints
from railgraph.core.errors import ConfigError
from railgraph.core.names import listed, suggest
from railgraph.core.source import Source
from railgraph.core.values import within
from railgraph.engine.graph import Graph
from railgraph.ir.steps import as_identifier
from railgraph.machine.machine import Machine
from railgraph.machine.nodes import PipelineNode
from railgraph.pipeline.construct import Construct
from railgraph.pipeline.modules import assemble
from railgraph.pipeline.nodes import FunctionNode, Node
from railgraph.pipeline.parts import Composite
from railgraph.tools.declaring import Tool

Made = Construct | Composite | BaseGraph | Machine[Any]
Written = Made | type[Composite] | type[BaseGraph]


def choose(module: ModuleType, place: str, name: str | None) -> Made | Graph:
    held = vars(module)
    graphs = {key: value for key, value in held.items() if isinstance(value, Graph)}
    written: dict[str, Written] = {key: value for key, value in held.items() if _is_written(value)}
    runnable = {**written, **graphs}
    if name is None and "pipeline" in runnable:
        name = "pipeline"
    if name is None:
        inner = _inner(held)
        outermost = {key: value for key, value in written.items() if id(value) not in inner}
        made = {key: value for key, value in outermost.items() if not isinstance(value, type)}
        own = {key: cls for key, cls in outermost.items() if cls.__module__ == module.__name__}
        top = {key: graph for key, graph in graphs.items() if id(graph) not in inner}
        name = _sole(made or top or own, place, "pipelines")
    if name is None:
        if not any(isinstance(value, Node) for value in held.values()):
            raise ConfigError(
                f"{place} has no pipeline: put `@node` on its functions, or write "
                'pipeline = Construct("name", nodes=[...]).'
            )
        return assemble(module, None, Source(held.get("__file__") or place, 1))
    if name not in runnable:
        what = f"`{name}` in {place} is no pipeline" if name in held else f"{place} has no `{name}`"
        otherwise = f"give {place} alone to use all its nodes."
        hint = suggest(name, runnable, "its pipelines are") if runnable else otherwise
        raise ConfigError(f"{what}: {hint}")
    compiled = {
        key: graph
        for key, graph in graphs.items()
        if runnable[name] in (_source_of(graph), type(_source_of(graph)))
    }
    chosen = runnable[_sole(compiled, place, f"compiled forms of `{name}`") or name]
    return _instance(chosen) if isinstance(chosen, type) else chosen


def _source_of(graph: Graph) -> object:
    written = graph.plan.pipeline
    return written.agent if isinstance(written, Blueprint) else written


def _is_written(value: object) -> bool:
    if isinstance(value, type):
        is_composite = issubclass(value, Composite) and hasattr(value, "_options")
        is_agent = issubclass(value, BaseGraph) and not value.__module__.startswith("railgraph.")
        return is_composite or is_agent
    return isinstance(value, Construct | Composite | BaseGraph | Machine)


def _instance(cls: type[Composite] | type[BaseGraph]) -> Made:
    try:
        hints.signature(cls).bind()
    except TypeError as error:
        hint = f"write pipeline = {cls.__name__}(...) in its module."
        raise ConfigError(f"`{cls.__name__}` cannot be made ({error}): {hint}") from None
    return cls()


def _sole(candidates: Mapping[str, object], place: str, what: str) -> str | None:
    names = list({id(value): name for name, value in candidates.items()}.values())
    if len(names) > 1:
        raise ConfigError(
            f"{place} has several {what}: {listed(names, 50)}. Name one, as in {place}:{names[0]}"
        )
    return names[0] if names else None


def _inner(held: Mapping[str, Any]) -> set[int]:
    """The ids of what another pipeline uses, or a node that is in none takes as a parameter."""
    values = [one.plan.pipeline if isinstance(one, Graph) else one for one in held.values()]
    inner: set[int] = set()
    users = (value for value in values if not isinstance(value, Tool))
    pending = [part for value in users for part in _used_by(value, held)]
    while pending:
        if id(part := pending.pop()) not in inner:
            inner.add(id(part))
            pending += _used_by(part, held)
    loose = (one for one in values if isinstance(one, FunctionNode) and id(one) not in inner)
    taken = {name for node in loose for name in hints.signature(node.fn).parameters}
    return inner | {
        id(one)
        for key, one in held.items()
        if (as_identifier(one.name) if isinstance(one, Construct) else key) in taken
    }


def _used_by(value: Any, held: Mapping[str, object]) -> Iterator[object]:
    if isinstance(value, Construct):
        yield from (*value._bases, *value.nodes, *filter(None, [getattr(value, "owner", None)]))
    elif isinstance(value, Machine):
        yield from (node._given for node in value.nodes if isinstance(node, PipelineNode))
    elif isinstance(value, PipelineNode):
        yield value._given
    elif isinstance(value, Graph):
        yield from (value.plan.pipeline, _source_of(value))
    elif isinstance(value, Tool):
        yield value.target
    elif isinstance(value, AgentNode):
        yield from (*value._bases, value._agent)
    elif isinstance(value, Blueprint):
        stages = (one.work for one in value.topology.nodes)
        yield from (type(value.agent), *value.tools, *value.children, *stages)
    elif isinstance(value, BaseGraph):
        yield from _used_by(value._as_lowerable(), held)
    elif isinstance(value, Node):
        yield from value._bases
    elif _is_written(value):
        yield from _attributes(value, vars(value).values(), held)


def _attributes(owner: Any, own: Iterable[object], held: Mapping[str, object]) -> Iterator[object]:
    yield from owner.__bases__ if isinstance(owner, type) else [type(owner)]
    for value in own:
        names = value.__code__.co_names if inspect.isfunction(value) else ()
        listed = within([value]) if isinstance(value, list | tuple | dict) else [value]
        yield from (one for one in (*listed, *map(held.get, names)) if one is not owner)
