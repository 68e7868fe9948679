"""Checks the input of a machine's run, which is its initial state."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import AliasChoices, AliasPath

from railgraph.core.codec import UnstorableError
from railgraph.core.contracts import MismatchError, brief
from railgraph.core.errors import InputError
from railgraph.core.names import suggest
from railgraph.engine.intake import FLOW, Intake
from railgraph.engine.machines.commit import Gate
from railgraph.ir.machines import Machine
from railgraph.ir.steps import LABEL, Program


@dataclass(frozen=True, slots=True)
class Sent:
    """An input that came as JSON, which a strict field reads otherwise than Python's values."""

    values: Mapping[str, Any]


class MachineIntake(Intake):
    """Takes a state, or the fields of one."""

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        assert program.machine is not None
        self.keys = {name: name for name in self.keys}
        self.gate = Gate(program.machine)

    def check(self, given: object, *, shared: bool = False) -> dict[str, Any]:
        name = self.gate.machine.name
        try:
            self.gate.states.codec.dumps(values := self._first(given, shared))
        except MismatchError as error:
            raise InputError(f"the input does not fit `{name}`: {error}") from None
        except UnstorableError as error:
            raise InputError(f"the audit of `{name}` cannot hold the input: {error}") from None
        return values

    def state(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {**values, FLOW: None}

    def _first(self, given: object, shared: bool) -> dict[str, Any]:
        machine, states = self.gate.machine, self.gate.states
        if isinstance(given, machine.state):
            return states.adopted(given)
        named = given.values if isinstance(given, Sent) else {} if given is None else given
        if not isinstance(named, Mapping):
            raise MismatchError(f"give a dict or a `{machine.state.__name__}`: {brief(given)}")
        known = _spellings(machine)
        named = {k: v for k, v in named.items() if k in known or not (shared or k == LABEL)}
        for name in (name for name in named if name not in known):
            hint = suggest(str(name)[:80], machine.inputs, "its inputs are").removesuffix(".")
            raise MismatchError(f"`{str(name)[:80]}` is none of its inputs ({hint})")
        return states.first(named, "json" if isinstance(given, Sent) else "python")


def _spellings(machine: Machine) -> set[object]:
    """The keys that an input may have."""
    found: set[object] = {*machine.inputs}
    for name in machine.inputs:
        alias = machine.state.model_fields[name].validation_alias
        for one in alias.choices if isinstance(alias, AliasChoices) else [alias or name]:
            found.add(one.path[0] if isinstance(one, AliasPath) else one)
    return found
