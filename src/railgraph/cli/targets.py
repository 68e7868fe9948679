"""Finds the pipeline that a target means, and checks it with the models that were asked for."""

from __future__ import annotations

import ast
import contextlib
import linecache
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from railgraph.agents.base import BaseGraph
from railgraph.cli.choosing import choose
from railgraph.cli.failures import UsageError
from railgraph.cli.importing import import_target, split_target
from railgraph.core.diagnostics import in_order
from railgraph.core.errors import CompileError, ConfigError
from railgraph.core.names import suggest
from railgraph.engine.compiler import Checked, check
from railgraph.engine.graph import Graph
from railgraph.ir.contents import models_in
from railgraph.ir.steps import Program
from railgraph.machine.machine import Machine
from railgraph.models.resolve import variable_of
from railgraph.pipeline.construct import Construct
from railgraph.pipeline.drafting import is_type
from railgraph.pipeline.lending import is_tool, unwrapped
from railgraph.pipeline.parts import Composite
from railgraph.pipeline.spec.loading import SUFFIXES, load_spec
from railgraph.tools.declaring import Tool
from railgraph.tools.langchain import is_langchain_tool

_SUPPLIED_BY = {
    "missing-prompt": "prompts",
    "missing-function": "functions",
    "missing-model": "models",
    "missing-tool": "tools",
}


@dataclass(frozen=True, slots=True)
class Loaded:
    """A checked pipeline, with the checkpointer or the database that its module gave it."""

    checked: Checked
    checkpointer: BaseCheckpointSaver[Any] | None = None
    db: str | None = field(default=None, repr=False)
    origin: tuple[str, ...] = ()
    """Its file and its name there, however the target was spelt."""

    @property
    def home(self) -> Path:
        """Where the search for its settings starts."""
        return Path(self.checked.pipeline._as_lowerable()._source.file).absolute().parent


@dataclass(frozen=True, slots=True)
class Target:
    """`using` names the module that has the functions and types of a spec file."""

    text: str
    using: str | None = None


def load(target: Target, models: Mapping[str, str], *, is_alone: bool = True) -> Loaded:
    """Unless it `is_alone`, a tier of `models` may be for another target."""
    place, name = split_target(target.text)
    is_spec = place.lower().endswith(SUFFIXES)
    if is_spec and name is not None:
        raise UsageError(f"a spec file is one pipeline: give {place} without `:{name}`")
    if target.using is not None and not is_spec:
        raise UsageError(f"--using goes with a spec file, and {place} is none")
    chosen: Construct | Composite | BaseGraph | Machine[Any] | Graph
    origin: tuple[str, ...]
    try:
        with _offering(models):
            if is_spec:
                chosen = _spec(place, target.using)
                origin = (place, *([_file_of(import_target(target.using))] if target.using else []))
                origin = tuple(os.path.realpath(os.path.expanduser(one)) for one in origin)
            else:
                chosen = choose(module := import_target(place), place, name)
                origin = (_file_of(module), _name_in(module, chosen))
    except CompileError as error:
        if not isinstance(error._subject, Construct | Machine):
            raise
        checked = _check_broken(error, error._subject, models)
        return Loaded(_advised(checked) if is_spec and target.using is None else checked)
    if isinstance(chosen, Graph):
        checked, saver = chosen.plan.recheck(models=models), chosen.checkpointer
        if (db := chosen.plan.db) is not None:
            loaded = Loaded(checked, db=db.address)
        else:
            loaded = Loaded(checked, saver if isinstance(saver, BaseCheckpointSaver) else None)
    else:
        loaded = Loaded(check(chosen, models=models))
    if is_alone:
        require_tiers([loaded.checked.program], models)
    return replace(loaded, origin=origin)


def require_tiers(programs: Sequence[Program], models: Mapping[str, str]) -> None:
    used = (model for one in programs for model in models_in(one) if isinstance(model, str))
    tiers, names = dict.fromkeys([*used, "default"]), " or ".join(f"`{p.name}`" for p in programs)
    for tier in models:
        if tier not in tiers:
            hint = suggest(tier, tiers, "its tiers are")
            raise UsageError(f"--model: no node of {names} uses the tier `{tier}`: {hint}")


def for_a_client(loaded: Loaded) -> Loaded:
    """Whoever leaves the work to the workers calls no model, and so needs none, and no key."""
    from railgraph.testing import ScriptedModel

    return replace(loaded, checked=loaded.checked.recheck(models={"default": ScriptedModel({})}))


def _file_of(module: ModuleType) -> str:
    return os.path.realpath(module.__file__) if module.__file__ else module.__name__


def _name_in(module: ModuleType, chosen: object) -> str:
    names = (name for name, held in vars(module).items() if held is chosen)
    return next(names, type(chosen).__qualname__)


def _advised(checked: Checked) -> Checked:
    found = [
        replace(one, hint=f"{one.hint} To give the spec Python, add --using MODULE.")
        if one.code in ("missing-function", "missing-tool", "unknown-type")
        else one
        for one in checked.diagnostics
    ]
    return replace(checked, diagnostics=found)


def _spec(file: str, using: str | None) -> Construct:
    """It is given what the module lists in `__all__`, or else defines; never what it imports."""
    held = vars(import_target(using)) if using else {}

    def is_own(value: Any) -> bool:
        if isinstance(value, Tool):
            return value._source.file == held.get("__file__")
        keys = ("func", "coroutine") if is_langchain_tool(value) else ()
        code = [value, *(getattr(value, key, None) for key in keys)]
        return any(getattr(one, "__module__", None) == held["__name__"] for one in code)

    # Bare, a function would let the spec go round the approval of the `Tool` that wraps it.
    guarded = {id(unwrapped(value)[1]) for value in held.values() if isinstance(value, Tool)}
    own = (
        n for n, value in held.items() if n[0] != "_" and is_own(value) and id(value) not in guarded
    )
    if missing := [name for name in held.get("__all__", ()) if name not in held]:
        raise ConfigError(f"the `__all__` of {using} lists `{missing[0]}`, which it does not have")
    given = {name: held[name] for name in held.get("__all__", own)}
    types = {name: value for name, value in given.items() if is_type(value)}
    functions = {
        name: one
        for name, one in given.items()
        if name not in types and (callable(one) or is_tool(one))
    }
    return load_spec(os.path.expanduser(file), types, functions)


@contextlib.contextmanager
def _offering(models: Mapping[str, str]) -> Iterator[None]:
    """Let a module that calls `compile` as it is imported find the models of `--model`."""
    offered = {variable_of(tier): spec for tier, spec in models.items()}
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


def _check_broken(
    error: CompileError, half_made: Construct | Machine[Any], models: Mapping[str, str]
) -> Checked:
    """Add the missing prompts and models to the problems that stopped the import."""
    checked = check(half_made, models=models)
    # The import never reached the module's own `compile`, which may supply what seems missing.
    file = half_made._source.file
    tree = ast.parse("".join(linecache.getlines(file) if file.endswith(".py") else ()))
    passed = {node.arg for node in ast.walk(tree) if isinstance(node, ast.keyword)}
    more = (one for one in checked.diagnostics if _SUPPLIED_BY.get(one.code, "") not in passed)
    known = {(one.code, one.file, one.line, one.message): one for one in error.diagnostics}
    known |= {(one.code, one.file, one.line, one.message): one for one in more}
    return replace(checked, diagnostics=in_order(known.values()))
