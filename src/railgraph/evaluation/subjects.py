"""Which output is scored, and what a case may expect of it."""

from __future__ import annotations

import dataclasses
from collections import abc
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import BaseModel

from railgraph.core import hints
from railgraph.core.contracts import Contract, MismatchError
from railgraph.core.errors import ConfigError
from railgraph.core.handles import Handle
from railgraph.core.hints import Hint, Namespace
from railgraph.core.names import suggest
from railgraph.core.records import constraints_of
from railgraph.engine.results import Result
from railgraph.evaluation.matching import Path, Untyped, part_of
from railgraph.ir.contents import agents_of
from railgraph.ir.flow.blocks import OUTPUT
from railgraph.ir.steps import Program

_ROUTE = "path"


@dataclass(frozen=True, slots=True)
class Shape:
    """The type of an output, or of a part of one."""

    hint: Hint
    names: Namespace
    _parts: dict[str, Shape] = field(default_factory=dict, init=False)
    _contracts: list[Contract] = field(default_factory=list, init=False)

    @property
    def kinds(self) -> list[Hint]:
        return [kind for kind in hints.members(self.hint) if kind is not hints.NoneType]

    @property
    def is_record(self) -> bool:
        return bool(self.kinds) and all(map(hints.is_record, self.kinds))

    @property
    def is_open(self) -> bool:
        return any(kind in (Any, object) for kind in self.kinds)

    @property
    def is_loose(self) -> bool:
        """Whether it may be text or something else, which a CSV cell does not tell apart."""
        return self.is_open or (len(self.kinds) > 1 and str in self.kinds)

    @property
    def has_keys(self) -> bool:
        return self.is_open or any(_is_mapping(kind) for kind in self.kinds)

    def at(self, path: Path) -> Shape:
        """A field of what may be `None` may be `None` too."""
        if not path:
            return self
        if path[0] not in self._parts:
            self._parts[path[0]] = replace(self, hint=self._field(path[0]))
        return self._parts[path[0]].at(path[1:])

    def spelt(self, path: Path) -> Path:
        """With the letter case that its fields have, which a CSV header need not."""
        records = filter(hints.is_record, self.kinds)
        known = [name for kind in records for name in _fields(kind, self.names)]
        alike = [name for name in known if path and name.lower() == path[0].lower()]
        if not alike:
            return path
        name = path[0] if path[0] in alike else alike[0]
        return name, *self.at((name,)).spelt(path[1:])

    def value_of(self, given: object) -> Any:
        """`given` as this type. Raises `MismatchError` if no output can equal it."""
        if isinstance(given, Untyped):
            return given
        if not self._contracts:
            self._contracts.append(Contract(self.hint, self.names))
        return self._contracts[0].edit(given)

    def _field(self, name: str) -> Hint:
        records = [_fields(kind, self.names) for kind in self.kinds if hints.is_record(kind)]
        found = [fields[name] for fields in records if name in fields]
        for kind in filter(_is_mapping, self.kinds):
            found.append([Any, *hints.arguments_as(kind, abc.Mapping)[1:]][-1])
        if self.is_open:
            return Any
        if not found:
            known = [name for fields in records for name in fields]
            hint = f": {suggest(name, known, 'its fields are')}" if known else ""
            raise MismatchError(f"`{hints.show(self.hint)}` has no field `{name[:80]}`{hint}")
        return hints.union(found + [None] * (hints.NoneType in hints.members(self.hint)))


@dataclass(frozen=True, slots=True)
class Subject:
    """An empty `path` is a machine's whole state."""

    program: Program
    path: Path
    shape: Shape

    @property
    def name(self) -> str:
        return ".".join(self.path) or "state"

    def of(self, result: Result) -> Any:
        if (machine := self.program.machine) is None:
            return part_of(result.outputs, self.path)
        if not self.path:
            return machine.state.model_construct(**result.outputs)
        return part_of({_ROUTE: result.audit.path, **result.outputs}, self.path)


def subject_of(program: Program, output: object) -> Subject:
    names = {name: held for step in program.steps for name, held in step.names.items()}
    outputs, default = dict(program.outputs), OUTPUT if program.flow else None
    if program.machine is not None:
        names |= program.machine.names
        if output is None:
            return Subject(program, (), Shape(program.machine.state, names))
        outputs = {_ROUTE: list[str], **_fields(program.machine.state, names)}
    elif program.state is not None:
        agent = next(agents_of(program))
        names, default = names | dict(agent.names), "report"
        outputs[default] = agent.output if agent.talk else Any
    if output is None:
        output = default or [*outputs][-1]
    name = output.name if isinstance(output, Handle) else getattr(output, "__name__", output)
    first, *rest = path = tuple(str(name).split("."))
    if first not in outputs:
        hint = suggest(first, outputs, "its outputs are")
        raise ConfigError(f"`{program.name}` has no output `{first}`: {hint}")
    try:
        return Subject(program, path, Shape(outputs[first], names).at(tuple(rest)))
    except MismatchError as error:
        raise ConfigError(f"`{name}` cannot be scored: {error}") from None


def _is_mapping(kind: Hint) -> bool:
    return not hints.is_record(kind) and hints.is_subclass(hints.split(kind)[0], abc.Mapping)


def _fields(record: Hint, names: Namespace) -> Mapping[str, Hint]:
    """With their bounds, and without their validators, which an output has been through."""
    found = hints.fields(record, names)
    if hints.is_subclass(model := hints.bare(record), BaseModel):
        for name, info in model.model_fields.items():
            if rules := constraints_of(info):
                found[name] = Annotated[(found[name], *rules)]
        found |= dict.fromkeys(model.model_computed_fields, Any)
    elif dataclasses.is_dataclass(cls := hints.split(record)[0]):
        found = {one.name: found[one.name] for one in dataclasses.fields(cls)}
    return found
