"""Finds what a function's code reads from outside itself, as that stands now."""

from __future__ import annotations

import dis
import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType

from railgraph.core.libraries import is_users, package_of

UNBOUND = ("unbound",)

_GLOBALS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_CELLS = ("LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF")
_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")


@dataclass(frozen=True, slots=True)
class _Uses:
    chains: Sequence[tuple[bool, str, tuple[str, ...]]]
    """Whether a variable is a cell, its name, and the attributes that are taken of it."""
    imports: Sequence[tuple[str, tuple[str, ...]]]
    """A module that is imported within the code, and the names that are taken from it."""
    names: Sequence[str]
    texts: Sequence[str]


def reached(
    function: FunctionType, is_own: Callable[[ModuleType], bool]
) -> Iterator[tuple[str, object]]:
    """Its closure, globals and imports by name. Of a module, only what the code names."""
    uses, cells = _uses_of(function.__code__), cells_of(function)
    for is_cell, name, attributes in uses.chains:
        if is_cell and name not in cells:  # a local that an inner function shares
            continue
        builtins = vars(sys.modules["builtins"])
        held = cells[name] if is_cell else function.__globals__.get(name, builtins.get(name))
        rest = [*attributes]
        while isinstance(held, ModuleType) and rest and rest[0] in vars(held):
            if not is_own(held) and not callable(vars(held)[rest[0]]):
                break  # the state of a library, such as `sys.stderr`
            held = vars(held)[rest.pop(0)]
        if type(held) is list and rest[:1] == ["append"]:  # a log, which gives nothing back
            continue
        yield ".".join([name, *attributes]), held
    if "environ" in uses.names or "getenv" in uses.names:
        yield "environ", {text: os.environ[text] for text in uses.texts if text in os.environ}
    for written, taken in uses.imports:
        name = importlib.util.resolve_name(written, function.__globals__.get("__package__"))
        top = sys.modules.get(package_of(name))
        if is_own(top) if top else _would_be_users(package_of(name)):
            module = importlib.__import__(name, fromlist=taken)
            yield from _named_in(module, uses.names, is_own, set())


def cells_of(function: FunctionType) -> dict[str, object]:
    found: dict[str, object] = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            found[name] = cell.cell_contents
        except ValueError:
            found[name] = UNBOUND
    return found


def _would_be_users(package: str) -> bool:
    """A library that is imported late may be slow to import, or absent."""
    if (spec := importlib.util.find_spec(package)) is None:
        return False
    files = [spec.origin] if spec.has_location else spec.submodule_search_locations or ()
    return any(is_users(file) for file in files if file)


def _named_in(
    module: ModuleType, names: Sequence[str], is_own: Callable[[ModuleType], bool], seen: set[str]
) -> Iterator[tuple[str, object]]:
    seen.add(module.__name__)
    for name in (name for name in names if name in vars(module)):
        held = vars(module)[name]
        if not (isinstance(held, ModuleType) and is_own(held)):
            yield name, held
        elif held.__name__ not in seen:
            yield from _named_in(held, names, is_own, seen)


@functools.lru_cache(maxsize=4096)
def _uses_of(code: CodeType) -> _Uses:
    steps = [one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG"]
    chains, imports, names = [], [], [*code.co_names]
    texts = [one for one in code.co_consts if isinstance(one, str) and one.isidentifier()]
    for at, step in enumerate(steps):
        if step.opname in _GLOBALS or step.opname in _CELLS:
            end = at + 1
            while steps[end].opname in _ATTRIBUTES:
                end += 1
            attributes = tuple(one.argval for one in steps[at + 1 : end])
            chains.append((step.opname in _CELLS, step.argval, attributes))
        elif step.opname == "IMPORT_NAME":
            level, taken = steps[at - 2].argval, steps[at - 1].argval
            imports.append(("." * level + step.argval, taken or ()))
    for inner in (_uses_of(one) for one in code.co_consts if isinstance(one, CodeType)):
        chains += inner.chains
        imports += inner.imports
        names += inner.names
        texts += inner.texts
    return _Uses([*dict.fromkeys(chains)], imports, [*dict.fromkeys(names)], texts)
