"""`construct_from_module`: the nodes of a module, as a pipeline."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from railgraph.core import hints
from railgraph.core.errors import ConfigError
from railgraph.core.source import Source
from railgraph.ir.steps import as_identifier
from railgraph.pipeline.construct import Construct
from railgraph.pipeline.drafting import name_of
from railgraph.pipeline.modifiers import Each
from railgraph.pipeline.nodes import FunctionNode, Node
from railgraph.pipeline.parts import Composite, Home, Part


def construct_from_module(module: ModuleType | str, name: str | None = None) -> Construct:
    """A pipeline of the nodes that the module defines or imports, in the order written.

    `module` may be a module's name, such as `__name__`. A `Construct` in the module is included
    if a node names it, and then its own nodes are not. So is an instance of a `ForwardConstruct`,
    under the name of its variable.
    """
    found = sys.modules.get(module) if isinstance(module, str) else module
    if not isinstance(found, ModuleType):
        raise ConfigError(f"construct_from_module takes an imported module, not {module!r}")
    return assemble(found, name, Source.of_frame(sys._getframe(1)))


def assemble(module: ModuleType, name: str | None, source: Source) -> Construct:
    home = Home(vars(module), {})
    if name is None:
        file = vars(module).get("__file__")
        name = (file and inspect.getmodulename(file)) or module.__name__.strip("_")
    pipeline = Construct.__new__(Construct)
    pipeline._assemble(name, _parts_of(module), source, home)
    return pipeline


def _parts_of(module: ModuleType) -> list[Part[Any]]:
    held = (_as_part(name, value) for name, value in vars(module).items())
    bound = (value for value in held if isinstance(value, Part))
    parts = list(dict.fromkeys(part for value in bound for part in _with_replaced(value)))
    constructs = [part for part in parts if isinstance(part, Construct)]
    if constructs:
        named = {name for part in parts if isinstance(part, Node) for name in _names_in(part)}
        constructs = [part for part in constructs if as_identifier(part.name) in named]
    hidden = {base for part in parts for base in part._bases}
    hidden.update(inner for construct in constructs for inner in _nested_in(construct))
    return [p for p in parts if p not in hidden and (isinstance(p, Node) or p in constructs)]


def _as_part(name: str, value: object) -> object:
    if not isinstance(value, Composite):
        return value
    part = value._as_lowerable()
    part.name = name
    return part


def _with_replaced(part: Part[Any]) -> list[Part[Any]]:
    chain = [part]
    while isinstance(part, FunctionNode) and part._replaces is not None:
        part = part._replaces
        chain.append(part)
    return chain[::-1]


def _nested_in(construct: Construct) -> Iterator[Part[Any]]:
    for part in construct.nodes:
        yield from (part, *part._bases)
        if isinstance(part, Construct):
            yield from _nested_in(part)


def _names_in(node: Node[Any]) -> Iterator[str]:
    if isinstance(node, FunctionNode):
        yield from hints.signature(node.fn).parameters
    for modifier in node.modifiers:
        if isinstance(modifier, Each):
            yield as_identifier((name_of(modifier.over) or "").partition(".")[0])
