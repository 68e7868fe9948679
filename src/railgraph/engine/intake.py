"""Checks what a run is given, before any node runs."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from railgraph.core import hints
from railgraph.core.contracts import Contract, MismatchError
from railgraph.core.errors import InputError
from railgraph.core.hints import show
from railgraph.core.names import suggest
from railgraph.ir.steps import LABEL, RESERVED, Input, Program

OMITTED = "__omitted__"
"""The state key that lists the optional inputs left out, whose channels may hold old values."""
FLOW = "__flow__"
"""The state key that says where a flow or a machine stands."""


class Intake:
    """Turns a run's input into the graph's first state."""

    def __init__(self, program: Program) -> None:
        self._program = program
        taken = {*program.outputs, *RESERVED}
        self.keys = {
            given.name: f"__input_{given.name}" if given.name in taken else given.name
            for given in program.inputs
        }
        """The state key of each input."""
        self.has_optional = any(not given.required for given in program.inputs)
        self._contracts = {one.name: Contract(one.hint, one.names) for one in program.inputs}
        self._whole = next((given for given in program.inputs if given.whole), None)

    def state(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The state for inputs that have been checked."""
        state = {key: values[name] for name, key in self.keys.items() if name in values}
        if self.has_optional:
            state[OMITTED] = [name for name in self.keys if name not in values]
        return state

    def check(self, given: object, *, shared: bool = False) -> dict[str, Any]:
        """The inputs, each of its type. A `shared` state is a parent graph's, and has more."""
        named = self._by_name(given, shared)
        values, problems = {}, []
        takes_all = self._whole is not None and self._whole.name not in named
        for wanted in self._program.inputs:
            is_whole = takes_all and wanted is self._whole and bool(named or wanted.required)
            if wanted.name not in named and not is_whole:
                if wanted.required:
                    problems.append(f"`{wanted.name}: {show(wanted.hint)}` is missing")
                continue
            value = self._whole_of(named, wanted) if is_whole else named[wanted.name]
            try:
                values[wanted.name] = self._contracts[wanted.name].coerce(value)
            except MismatchError as error:
                lead = f"`{wanted.name}` is missing, and the input" if is_whole else None
                problems.append(
                    f"{lead or f'`{wanted.name}`'} is no `{show(wanted.hint)}`: {error}"
                )
        if not shared and not takes_all:
            for name in named:
                if name not in self.keys and name != LABEL:
                    hint = suggest(str(name), self.keys, "its inputs are").removesuffix(".")
                    problems.append(f"`{name}` is none of its inputs ({hint})")
        if problems:
            raise InputError(
                f"the input does not fit `{self._program.name}`: {'; '.join(problems)}"
            )
        return values

    def resources(self, context: object) -> dict[str, Any]:
        """What the nodes take from a context, which is a mapping or has attributes."""
        found, missing = {}, []
        for wanted in self._program.context:
            if isinstance(context, Mapping) and wanted.name in context:
                found[wanted.name] = context[wanted.name]
            elif not isinstance(context, Mapping) and hasattr(context, wanted.name):
                found[wanted.name] = getattr(context, wanted.name)
            elif wanted.required:
                missing.append(f"{wanted.name!r}: ...")
        if missing:
            raise InputError(
                f"`{self._program.name}` needs a resource that was not given: "
                f"pass context={{{', '.join(missing)}}}"
            )
        return found

    def _by_name(self, given: Any, shared: bool) -> Mapping[Any, Any]:
        if given is None or isinstance(given, Mapping):
            return given or {}
        inputs = self._program.inputs
        sole = [one for one in inputs if one.required or one.whole] or inputs
        if len(sole) == 1 and not shared:
            return {sole[0].name: given}
        if isinstance(given, BaseModel):
            return dict(given)
        if dataclasses.is_dataclass(given):
            return {field.name: getattr(given, field.name) for field in dataclasses.fields(given)}
        example = ", ".join(f"{one.name!r}: ..." for one in inputs)
        raise InputError(
            f"the input of `{self._program.name}` is a dict, {{{example}}}, "
            f"not a `{type(given).__name__}`"
        )

    def _whole_of(self, named: Mapping[Any, Any], wanted: Input) -> dict[Any, Any]:
        """The whole input, less the label and the other inputs if the type has no such fields."""
        if not hints.is_record(wanted.hint):
            return dict(named)
        own = hints.fields(wanted.hint, wanted.names)
        return {k: v for k, v in named.items() if k in own or (k != LABEL and k not in self.keys)}
