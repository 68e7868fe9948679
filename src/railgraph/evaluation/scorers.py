"""Decides whether an output passes: by equality, field by field, or by the user's function."""

from __future__ import annotations

import functools
import inspect
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from railgraph.core import hints
from railgraph.core.contracts import MismatchError, brief
from railgraph.core.drivers import Driver
from railgraph.core.errors import ConfigError, OutputError
from railgraph.core.journaling import ABSENT
from railgraph.core.usage import Usage
from railgraph.core.values import isolated
from railgraph.evaluation.matching import Path, part_of, read_like, same
from railgraph.evaluation.subjects import Shape, Subject

_ROLES = ("output", "expected", "input")
_SPELLINGS = {
    "inputs": "input",
    "outputs": "output",
    **dict.fromkeys(("expected_output", "reference", "reference_outputs", "y_true"), "expected"),
}
"""Scorers that were written for other libraries put these first."""


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    given: object
    """What the run is given."""
    input: object
    """The same, with a CSV file's numbers as numbers."""
    expected: Any
    """`ABSENT` if there is none."""
    wanted: Mapping[Path, Any]
    """What the scorer has made of that. The empty path is the whole output."""
    status: str = "completed"
    """That which the run must have."""


@dataclass(frozen=True, slots=True)
class Verdict:
    score: float
    """It passes at 1."""
    fields: Mapping[str, bool] = field(default_factory=dict)
    reason: str = ""
    usage: Usage = field(default_factory=Usage)
    error: BaseException | None = None
    """Why there is no score."""


class Scoring(ABC):
    name: str
    needs_expected = True
    shape: Shape | None = None
    """The type that an expected value must have, if there is one."""
    judge: str | None = None
    """The name of the model that decides."""
    criteria: str | None = None

    def wanted(self, expected: Any, paths: Sequence[Path]) -> Mapping[Path, Any]:
        """`paths` are the parts that had a key of their own. It may raise `MismatchError`."""
        return {(): None if expected is ABSENT else expected}

    @abstractmethod
    async def score(self, driver: Driver, case: Case, output: Any, run_id: str) -> Verdict: ...


class Equality(Scoring):
    """With no `name`, a record is compared by the fields that are expected, and all else whole."""

    shape: Shape

    def __init__(self, name: str | None, subject: Subject) -> None:
        self._subject, self.shape, self._asked = subject, subject.shape, name
        self.name = name or ("fields" if self.shape.is_record else "exact")
        if name == "fields" and not (self.shape.is_record or self.shape.has_keys):
            kind = hints.show(self.shape.hint)
            raise ConfigError(f"`{subject.name}` is a `{kind}`, which has no fields to score")

    def wanted(self, expected: Any, paths: Sequence[Path]) -> Mapping[Path, Any]:
        if self._asked == "exact" or not any(paths):
            return dict(self._leaves((), expected))
        self.name = "fields"
        found = (self._leaves(path, part_of(expected, path)) for path in paths)
        return dict(leaf for leaves in found for leaf in leaves)

    async def score(self, driver: Driver, case: Case, output: Any, run_id: str) -> Verdict:
        met = {".".join(at): same(one, part_of(output, at)) for at, one in case.wanted.items()}
        return Verdict(all(met.values()), {name: is_met for name, is_met in met.items() if name})

    def _leaves(self, path: Path, expected: Any) -> Iterator[tuple[Path, Any]]:
        shape, label = self.shape.at(path), ".".join(("expected", *path))
        by_key = self._asked == "fields" and shape.has_keys and not path
        if isinstance(expected, Mapping) and self._asked != "exact" and (shape.is_record or by_key):
            if not expected:
                raise MismatchError(f"`{label}` names no field, so any output would pass")
            for name, held in expected.items():
                yield from self._leaves((*path, str(name)), held)
            return
        try:
            yield path, shape.value_of(expected)
        except MismatchError as error:
            what = f"`{'.'.join((self._subject.name, *path))}`, a `{hints.show(shape.hint)}`"
            hint = ""
            if shape.is_record and not isinstance(expected, Mapping):
                hint = f". To expect one field, write `{label}.FIELD`"
            raise MismatchError(f"`{label}` can never equal {what}: {error}{hint}") from None


class Function(Scoring):
    """A parameter gets what it is named after, and the others get the rest of `_ROLES` in order."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self.name = getattr(function, "__name__", type(function).__name__)
        inner = hints.innermost(function)
        self._is_async = inspect.iscoroutinefunction(function)
        try:
            params = hints.signature(function).parameters.values()
        except ValueError:
            raise ConfigError(f"the parameters of the scorer `{self.name}` are not known") from None
        named = {one.name: one.name for one in params if one.name in _ROLES}
        for one in (one for one in params if one.name in _SPELLINGS and one.default is one.empty):
            if _SPELLINGS[one.name] not in named.values():
                named[one.name] = _SPELLINGS[one.name]
        left = [role for role in _ROLES if role not in named.values()]
        self._roles: dict[str, inspect.Parameter] = {}
        for one in params:
            is_needed = one.default is one.empty and one.kind not in (
                one.VAR_POSITIONAL,
                one.VAR_KEYWORD,
            )
            if one.name in named or is_needed:
                self._roles[named.get(one.name) or (left.pop(0) if left else "")] = one
        if "output" not in self._roles or "" in self._roles:
            raise ConfigError(
                f"the scorer `{self.name}` takes ({', '.join(one.name for one in params)}); "
                "write (output), (output, expected) or (output, expected, input)"
            )
        self.needs_expected = False
        self._shape = Shape(Any, {})
        if (taken := self._roles.get("expected")) is not None:
            self.needs_expected = taken.default is taken.empty
            if taken.annotation is not taken.empty:
                self._shape = Shape(self._hint(taken.annotation, hints.scope_of(inner)), {})
        self.shape = None if self._shape.has_keys else self._shape

    def wanted(self, expected: Any, paths: Sequence[Path]) -> Mapping[Path, Any]:
        try:
            return {} if expected is ABSENT else {(): self._shape.value_of(expected)}
        except MismatchError as error:
            kind = hints.show(self._shape.hint)
            raise MismatchError(f"`{self.name}` expects a `{kind}`: {error}") from None

    async def score(self, driver: Driver, case: Case, output: Any, run_id: str) -> Verdict:
        known = {"output": output, "input": case.input}
        known |= {"expected": read_like(case.wanted[()], output)} if case.wanted else {}
        given = [(one, isolated(known[role])) for role, one in self._roles.items() if role in known]
        placed = [value for one, value in given if one.kind is one.POSITIONAL_ONLY]
        named = {one.name: value for one, value in given if one.kind is not one.POSITIONAL_ONLY}
        call = functools.partial(self._function, *placed, **named)
        said = await driver.call(call, is_async=self._is_async)
        if isinstance(said, Mapping) and said and all(map(_is_bool, said.values())):
            return Verdict(all(said.values()), {str(k): bool(v) for k, v in said.items()})
        if _is_bool(said) or (isinstance(said, numbers.Real) and 0 <= float(said) <= 1):
            return Verdict(float(said))
        raise OutputError(
            f"`{self.name}` returned {brief(said, 80)}; a scorer returns a bool, a number from "
            "0 to 1, or a dict of bools"
        )

    def _hint(self, annotation: object, scope: dict[str, Any]) -> hints.Hint:
        try:
            return hints.evaluate(annotation, scope)
        except NameError as error:
            raise ConfigError(f"the type that `{self.name}` expects is unknown: {error}") from None


def _is_bool(value: object) -> bool:
    return isinstance(value, bool | np.bool_)
