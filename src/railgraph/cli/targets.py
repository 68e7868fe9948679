"""Finds the pipeline that a target means, and checks it with the models that were asked for."""

from __future__ import annotations

import ast
import contextlib
import inspect
import linecache
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from railgraph.cli.failures import UsageError
from railgraph.cli.importing import import_target, split_target
from railgraph.core.diagnostics import in_order
from railgraph.core.errors import CompileError, ConfigError
from railgraph.core.names import listed, suggest
from railgraph.core.source import Source
from railgraph.engine.compiler import Checked, check
from railgraph.engine.graph import Graph
from railgraph.ir.steps import Ensemble, Nested, Program, Think, as_identifier, layers
from railgraph.pipeline.construct import Construct
from railgraph.pipeline.modules import assemble
from railgraph.pipeline.nodes import FunctionNode, Node

_SUPPLIED_BY = {
    "missing-prompt": "prompts",
    "missing-function": "functions",
    "missing-model": "models",
}


@dataclass(frozen=True, slots=True)
class Loaded:
    """A checked pipeline, with the checkpointer that its module compiled it with."""

    checked: Checked
    checkpointer: BaseCheckpointSaver[Any] | None = None


def load(target: str, models: Mapping[str, str]) -> Loaded:
    place, name = split_target(target)
    try:
        with _offering(models):
            module = import_target(place)
        chosen = _choose(module, place, name)
    except CompileError as error:
        if not isinstance(error._subject, Construct):
            raise
        return Loaded(_check_broken(error, error._subject, models))
    if isinstance(chosen, Graph):
        saver = chosen.checkpointer
        kept = saver if isinstance(saver, BaseCheckpointSaver) else None
        loaded = Loaded(chosen.plan.recheck(models=models), kept)
    else:
        loaded = Loaded(check(chosen, models=models))
    program = loaded.checked.program
    tiers = dict.fromkeys([*_tiers_in(program), "default"])
    for tier in models:
        if tier not in tiers:
            hint = suggest(tier, tiers, "its tiers are")
            raise UsageError(f"--model: no node of `{program.name}` uses the tier `{tier}`: {hint}")
    return loaded


@contextlib.contextmanager
def _offering(models: Mapping[str, str]) -> Iterator[None]:
    """Let a module that calls `compile` as it is imported find the models of `--model`."""
    offered = {
        f"RAILGRAPH_MODEL_{re.sub(r'[^A-Z0-9]', '_', tier.upper())}": spec
        for tier, spec in models.items()
    }
    if "default" in models:
        offered["RAILGRAPH_MODEL"] = models["default"]
    before = {name: os.environ[name] for name in offered if name in os.environ}
    os.environ.update(offered)
    try:
        yield
    finally:
        for name in offered:
            os.environ.pop(name, None)
        os.environ.update(before)


def _check_broken(error: CompileError, half_made: Construct, models: Mapping[str, str]) -> Checked:
    """Add the missing prompts and models to the problems that stopped the import."""
    checked = check(half_made, models=models)
    # The import never reached the module's own `compile`, which may supply what seems missing.
    tree = ast.parse("".join(linecache.getlines(half_made._source.file)))
    passed = {node.arg for node in ast.walk(tree) if isinstance(node, ast.keyword)}
    more = (one for one in checked.diagnostics if _SUPPLIED_BY.get(one.code, "") not in passed)
    known = {(one.code, one.file, one.line, one.message): one for one in error.diagnostics}
    known |= {(one.code, one.file, one.line, one.message): one for one in more}
    return replace(checked, diagnostics=in_order(known.values()))


def _choose(module: ModuleType, place: str, name: str | None) -> Construct | Graph:
    held = vars(module)
    graphs = {key: value for key, value in held.items() if isinstance(value, Graph)}
    constructs = {key: value for key, value in held.items() if isinstance(value, Construct)}
    runnable: dict[str, Construct | Graph] = {**constructs, **graphs}
    if name is None and "pipeline" in runnable:
        name = "pipeline"
    if name is None:
        inner = _inner_constructs(held.values())
        outermost = {key: value for key, value in constructs.items() if value not in inner}
        name = _sole(outermost or graphs, place, "pipelines")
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
    chosen = runnable[name]
    compiled = {key: graph for key, graph in graphs.items() if graph.plan.pipeline is chosen}
    return runnable[_sole(compiled, place, f"compiled forms of `{name}`") or name]


def _sole(candidates: Mapping[str, object], place: str, what: str) -> str | None:
    names = list({id(value): name for name, value in candidates.items()}.values())
    if len(names) > 1:
        raise ConfigError(
            f"{place} has several {what}: {listed(names, 50)}. Name one, as in {place}:{names[0]}"
        )
    return names[0] if names else None


def _inner_constructs(held: Iterable[object]) -> list[object]:
    """What another construct lists, or a node that is in no construct takes as a parameter."""
    values = [value.plan.pipeline if isinstance(value, Graph) else value for value in held]
    constructs = [value for value in values if isinstance(value, Construct)]
    inner = [part for construct in constructs for part in _parts_in(construct)]
    loose = (value for value in values if isinstance(value, FunctionNode) and value not in inner)
    taken = {name for node in loose for name in inspect.signature(node.fn).parameters}
    return inner + [one for one in constructs if as_identifier(one.name) in taken]


def _parts_in(construct: Construct) -> Iterator[object]:
    yield from construct._bases
    for part in construct.nodes:
        yield from (part, *part._bases)
        if isinstance(part, Construct):
            yield from _parts_in(part)


def _tiers_in(program: Program) -> Iterator[str]:
    for step in program.steps:
        for layer in layers(step.body):
            asked = layer.merge if isinstance(layer, Ensemble) else layer
            if isinstance(asked, Think) and isinstance(asked.model, str):
                yield asked.model
            elif isinstance(layer, Nested):
                yield from _tiers_in(layer.program)
