"""Makes a machine's states, and holds each to its pydantic model."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
from collections.abc import Iterable, Iterator, Mapping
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

_kept: ContextVar[Mapping[str, Any]] = ContextVar("railgraph_kept_fields")


class States:
    """Whatever does not fit raises `MismatchError`."""

    def __init__(self, machine: Machine) -> None:
        self._cls = machine.state
        self.codec = Codec([(machine.state, machine.names)])

    def of(self, values: Mapping[str, Any]) -> BaseModel:
        """The state that has these settled values, which it does not copy."""
        state = self._cls.model_construct(**values)
        vars(state).update(values)  # a field may be named as another's alias
        return state

    def first(self, given: Mapping[str, Any], form: Form) -> dict[str, Any]:
        with _explained():
            if form == "json":
                return values_of(self._cls.model_validate_json(json.dumps(given), by_name=True))
            _check_instances(given.values(), ())
            return values_of(self._cls.model_validate(isolated(given), by_name=True))

    def adopted(self, state: BaseModel) -> dict[str, Any]:
        with _explained():
            _check_instances([state], ())
            return {name: isolated(getattr(state, name)) for name in self._cls.model_fields}

    def changes(self, state: BaseModel, writes: Mapping[str, Any], form: Form) -> dict[str, Any]:
        """The written fields as they are after validation, and any that a validator changed."""
        if form == "settled" or not writes:
            return dict(writes)
        old = values_of(state)
        kept = {name: isolated(value) for name, value in old.items() if name not in writes}
        cls, token = _keeping(self._cls, frozenset(kept)), _kept.set(kept)
        try:
            with _explained():
                if form == "json":
                    text = json.dumps({**self.plain(kept), **writes})
                    new = cls.model_validate_json(text, by_name=True, by_alias=False)
                else:
                    _check_instances(writes.values() if form == "python" else (), old.values())
                    whole = {**kept, **isolated(dict(writes))}
                    new = cls.model_validate(whole, by_name=True, by_alias=False)
        finally:
            _kept.reset(token)
        values = values_of(new).items()
        return {k: v for k, v in values if k in writes or not self.is_same(v, old[k])}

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
def _keeping(cls: type[BaseModel], kept: frozenset[str]) -> type[BaseModel]:
    """A subclass that leaves these fields as they are, and still runs the model's validators."""

    def keep(_: type, value: object, info: ValidationInfo) -> object:
        return _kept.get()[str(info.field_name)]

    body: dict[str, Any] = {"model_config": ConfigDict(validate_by_name=True)}
    if kept:
        body["railgraph_keep"] = field_validator(*kept, mode="plain")(classmethod(keep))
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
    check_records(model)
