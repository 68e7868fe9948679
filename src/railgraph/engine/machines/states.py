"""Makes a machine's states, and holds each to its pydantic model."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextvars import ContextVar
from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    RootModel,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from railgraph.core.codec import Codec, UnstorableError, readable
from railgraph.core.contracts import Contract, MismatchError, explain
from railgraph.core.errors import reason_of
from railgraph.core.records import check_records
from railgraph.core.values import isolated, jsonable, within
from railgraph.ir.machines import Machine

Form = Literal["python", "json", "parsed", "settled"]
"""What is known of some values.

- `python`: nothing. An instance of a model may have been changed since it was made.
- `json`: they came over the wire.
- `parsed`: their instances were validated just now, from a model's reply.
- `settled`: they have been through the state's validators, which must not change them twice.
"""

_Instead = Callable[[str, Callable[[Any], Any]], object]
_hook: ContextVar[_Instead] = ContextVar("railgraph_held_fields")


class States:
    """Whatever does not fit raises `MismatchError`."""

    def __init__(self, machine: Machine) -> None:
        self._cls, self._fields, self._inputs = machine.state, [*machine.fields], machine.inputs
        self.codec = Codec([(machine.state, machine.names)])

    def of(self, values: Mapping[str, Any]) -> BaseModel:
        """The state that has these settled values, which it does not copy."""
        state = object.__new__(self._cls)  # `model_construct` would run `model_post_init` again
        is_open = self._cls.model_config.get("extra") == "allow"
        object.__setattr__(state, "__dict__", {name: values[name] for name in self._fields})
        object.__setattr__(state, "__pydantic_fields_set__", {*values})
        object.__setattr__(state, "__pydantic_extra__", {} if is_open else None)
        object.__setattr__(state, "__pydantic_private__", None)
        return state

    def first(self, given: Mapping[str, Any], form: Form) -> dict[str, Any]:
        with _explained():
            if form == "json":
                return values_of(self._cls.model_validate_json(json.dumps(given), by_name=True))
            _check_instances(given.values(), ())
            return values_of(self._cls.model_validate(isolated(given), by_name=True))

    def adopted(self, state: BaseModel) -> dict[str, Any]:
        """Its inputs are taken as they are. Any other field must be what a run would begin with."""
        with _explained():
            _check_instances([state], ())
            given = {name: isolated(getattr(state, name)) for name in self._inputs}
            if len(given) == len(self._fields):
                return given
            first, again = (self._validated(isolated(given), {}, "python") for _ in range(2))
        for name in (name for name in first if name not in given):
            is_steady = self.is_same(first[name], again[name])  # unlike a new id or the time
            if is_steady and not self.is_same(first[name], getattr(state, name)):
                raise MismatchError(f"`{name}` is none of its inputs, so it cannot be set")
        return first | given

    def changes(self, state: BaseModel, writes: Mapping[str, Any], form: Form) -> dict[str, Any]:
        """The written fields as they are after validation, and any that a validator changed."""
        if form == "settled" or not writes:
            return dict(writes)
        old = values_of(state)
        kept = {name: isolated(value) for name, value in old.items() if name not in writes}
        with _explained():
            _check_instances(writes.values() if form == "python" else (), old.values())
            new = self._validated(kept, isolated(dict(writes)), form)
        if broken := self._broken(new, kept.keys()):
            # A validator that cannot take its own output says nothing about this step.
            for name in broken.keys() - self._broken(old, broken.keys()).keys():
                raise MismatchError(f"{name}: {broken[name]}")
        return {k: v for k, v in new.items() if k in writes or not self.is_same(v, old[k])}

    def form_of(self, value: object) -> Form:
        """What a person wrote as JSON is read as JSON, even by a strict field."""
        is_json = self.codec.dumps(value) == self.codec.dumps(self.plain(value))
        return "json" if is_json else "python"

    def _validated(
        self, kept: Mapping[str, Any], writes: Mapping[str, Any], form: Form
    ) -> dict[str, Any]:
        def keep(name: str, handler: Callable[[Any], Any]) -> object:
            return kept[name]

        given = {**(self.plain(kept) if form == "json" else kept), **writes}
        return values_of(self._through(given, frozenset(kept), keep, is_json=form == "json"))

    def _broken(self, values: Mapping[str, Any], names: Set[str]) -> dict[str, str]:
        """The problems of those among these fields whose validators look at other fields."""
        found, wanted, values = {}, names & _relating(self._cls), dict(values)

        def check(name: str, handler: Callable[[Any], Any]) -> object:
            try:
                with _explained():
                    if name in wanted:
                        handler(isolated(values[name]))
            except MismatchError as error:
                found[name] = str(error)
            return isolated(values[name])

        if wanted:
            with contextlib.suppress(Exception):  # the model's own validators have had their say
                self._through(isolated(values), frozenset(values), check, is_json=False)
        return found

    def _through(
        self, given: Mapping[str, Any], held: frozenset[str], instead: _Instead, *, is_json: bool
    ) -> BaseModel:
        """Validate, with `instead` in place of the validators of the `held` fields."""
        cls, fields, token = _holding(self._cls, held), self._cls.model_fields, _hook.set(instead)
        aliases = {name: field.validation_alias for name, field in fields.items()}
        data = {a if isinstance(a := aliases[k], str) else k: v for k, v in given.items()}
        try:
            if is_json:
                return cls.model_validate_json(json.dumps(data), by_name=True, by_alias=True)
            return cls.model_validate(data, by_name=True, by_alias=True)
        finally:
            _hook.reset(token)

    def is_same(self, one: object, other: object) -> bool:
        with contextlib.suppress(Exception):  # such as an array, which has no truth value
            if one == other:
                return True
        with contextlib.suppress(UnstorableError):  # NaN, and classes that define no equality
            return self.codec.dumps(one) == self.codec.dumps(other)
        return False

    def plain(self, value: object) -> Any:
        """As strict JSON, for a value that can be stored."""
        try:
            return json.loads(json.dumps(jsonable(value, is_whole=True), allow_nan=False))
        except ValueError:  # bytes that are no text, a lone surrogate, a cycle
            return readable(self.codec.dumps(value))


def values_of(state: BaseModel) -> dict[str, Any]:
    return {name: getattr(state, name) for name in type(state).model_fields}


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except MismatchError:
        raise
    except ValidationError as error:
        raise MismatchError(explain(error)) from None
    except Exception as error:  # a validator may raise anything
        raise MismatchError(reason_of(error)) from None


@functools.lru_cache(maxsize=512)
def _relating(cls: type[BaseModel]) -> frozenset[str]:
    """The fields with a validator that is told of the others."""
    schema: Any = cls.__pydantic_core_schema__
    known = {one.get("ref"): one for one in schema.get("definitions", ())}
    while "fields" not in schema:
        schema = schema.get("schema") or known[schema["schema_ref"]]
    return frozenset(name for name, one in schema["fields"].items() if "with-info" in repr(one))


@functools.lru_cache(maxsize=512)
def _holding(cls: type[BaseModel], held: frozenset[str]) -> type[BaseModel]:
    """A subclass with a hook around all the validators of these fields."""

    def hooked(_: type, value: object, handler: Any, info: ValidationInfo) -> object:
        return _hook.get()(str(info.field_name), handler)

    body: dict[str, Any] = {"model_config": ConfigDict(validate_by_name=True)}
    if held:
        body["railgraph_hook"] = field_validator(*held, mode="wrap")(classmethod(hooked))
    make: Any = type(cls)
    made: type[BaseModel] = make(f"{cls.__name__}Step", (cls,), body | {"__module__": __name__})
    return made


def _check_instances(values: Iterable[object], committed: Iterable[object]) -> None:
    """pydantic takes an instance on trust, though its fields can be assigned to."""
    known = list(committed)
    for held in within(values):
        try:
            if isinstance(held, BaseModel):
                _validate_again(held)
            elif dataclasses.is_dataclass(held) and not isinstance(held, type):
                Contract(type(held)).check(held)
        except Exception:
            if not any(type(one) is type(held) and one == held for one in within(known)):
                raise


def _validate_again(model: BaseModel) -> None:
    """The result is dropped, so a validator that converts a value does not convert it twice."""
    cls, held = type(model), vars(model)
    given = {
        name: held[name]
        for name, field in cls.model_fields.items()
        if name in held and (name in model.model_fields_set or held[name] is not field.default)
    }
    whole = model.root if isinstance(model, RootModel) else given | (model.model_extra or {})
    cls.model_validate(isolated(whole), by_name=True, by_alias=False)
    assigned = copy.copy(model)  # a list that was changed in place does not count as set
    object.__setattr__(assigned, "__pydantic_fields_set__", {*given})
    check_records(assigned)
