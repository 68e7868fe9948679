"""Holding values to their declared types at run time."""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from collections import abc
from collections.abc import Callable
from typing import Any, Literal, NotRequired, Required, get_args

import typing_extensions
from pydantic import BaseModel, ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import SchemaError

from railgraph.core import hints
from railgraph.core.errors import OutputError
from railgraph.core.hints import Hint, Namespace, get_origin, show
from railgraph.core.names import suggest
from railgraph.core.values import jsonable, within

_SEQUENCES = (list, set, frozenset, abc.Sequence, abc.Set, abc.Collection, abc.Iterable)
_READ_ONCE = (types.GeneratorType, types.AsyncGeneratorType, map, filter, zip, enumerate)


class MismatchError(ValueError):
    """A value does not have its declared type. The message says where in the value."""


class Contract:
    """A type, with the means to check and convert values."""

    def __init__(self, hint: Hint, names: Namespace | None = None) -> None:
        self.hint = hint
        self._names = names
        self._conforms = _shape_test(hint, names, ())

    @property
    def name(self) -> str:
        return f"`{show(self.hint)}`"

    def check(self, value: Any) -> Any:
        """`value` as this type. Nothing is parsed: `"3"` is no `int`."""
        return self._validate(value, strict=True)

    def coerce(self, value: Any) -> Any:
        """`value` as this type, parsing what came from JSON, CSV or a checkpoint."""
        return self._validate(value, strict=False)

    def restore(self, value: Any) -> Any:
        """As `coerce`, for a stored value, which has been through the type's validators once."""
        is_shaped = _shape_test(self.hint, self._names, (), is_loose=True)
        return value if is_shaped(value) else self.coerce(value)

    def edit(self, value: Any) -> Any:
        """As `coerce`, for what a person wrote: a key that would be dropped is an error."""
        parsed = self._validate(value, strict=False, by_name=True)  # they were shown no alias
        if self._open_adapter is None or self._conforms(value):
            return parsed
        try:
            self._open_adapter.validate_python((value,), extra="forbid", by_name=True)
        except ValidationError as error:
            kinds = ("extra_forbidden", "unexpected_keyword_argument")
            unknown = [str(one["loc"][-1]) for one in error.errors() if one["type"] in kinds]
            # An open model keeps such keys, and a computed field is shown though it is no input.
            shown = within([jsonable(parsed)]) if unknown else ()
            kept = {key for held in shown if isinstance(held, dict) for key in held}
            if lost := next((key for key in unknown if key not in kept), None):
                hint = suggest(lost, sorted(kept), "the fields are")
                raise MismatchError(f"it has no field `{lost}`: {hint}") from None
        return parsed

    def from_json(self, text: str) -> Any:
        try:
            return self._drained(self.adapter.validate_json(text))
        except ValidationError as error:
            raise MismatchError(explain(error)) from None

    @functools.cached_property
    def adapter(self) -> TypeAdapter[Any]:
        """A pydantic adapter that knows only types with a JSON form; it raises for the others."""
        return self._adapt(self.hint, None)

    @functools.cached_property
    def _open_adapter(self) -> TypeAdapter[Any] | None:
        # A model or a dataclass refuses a config of its own, so it goes inside a tuple.
        try:
            config = ConfigDict(arbitrary_types_allowed=True)
            return self._adapt(hints.generic(tuple, self.hint), config)
        except (PydanticUserError, SchemaError, NameError):  # such as a Protocol
            return None

    @functools.cached_property
    def _is_lazy(self) -> bool:
        return "'type': 'generator'" in repr(getattr(self._open_adapter, "core_schema", None))

    @functools.cached_property
    def _has_dataclass(self) -> bool:
        held = hints.walk(self.hint, self._names)
        return any(_is_plain_dataclass(hints.split(hint)[0]) for hint in held)

    @functools.cached_property
    def _field_contracts(self) -> dict[type, dict[str, Contract]]:
        return {}

    def _adapt(self, hint: Hint, config: ConfigDict | None) -> TypeAdapter[Any]:
        for held in hints.walk(hint, self._names):
            _admit_typed_dict(hints.split(held)[0], self._names)
        adapter: TypeAdapter[Any] = TypeAdapter(hint, config=config)
        adapter.rebuild(_types_namespace=self._names or {})
        return adapter

    def _validate(self, value: Any, *, strict: bool, by_name: bool | None = None) -> Any:
        # A value that already conforms skips pydantic, which would run its validators a second
        # time, and one that scales a field would scale it twice.
        if self._conforms(value) or self._open_adapter is None:
            return value
        try:
            (value,) = self._open_adapter.validate_python(
                (value,), strict=strict or None, by_name=by_name
            )
            value = self._drained(value)
        except ValidationError as error:
            raise MismatchError(explain(error, skip=1)) from None
        if self._has_dataclass:
            self._check_dataclasses(value)
        return value

    def _drained(self, value: Any) -> Any:
        """pydantic makes an `Iterable` an unchecked iterator, which its first reader uses up."""
        return _listed(value) if self._is_lazy else value

    def _check_dataclasses(self, value: Any) -> None:
        """Check the fields of dataclass instances, which pydantic takes on trust."""
        if isinstance(value, list | tuple | set | frozenset | dict):
            for held in value.values() if isinstance(value, dict) else value:
                self._check_dataclasses(held)
        elif _is_plain_dataclass(cls := type(value)):
            if cls not in self._field_contracts:
                declared = _dataclass_fields(cls, self._names).items()
                self._field_contracts[cls] = {n: Contract(h, self._names) for n, h in declared}
            for name, contract in self._field_contracts[cls].items():
                try:
                    if hasattr(value, name):
                        contract.check(getattr(value, name))
                except MismatchError as error:
                    raise MismatchError(f"{name}: {error}") from None


def checked(value: Any, contract: Contract, who: str) -> Any:
    """A function's result, held to its type."""
    if isinstance(value, _READ_ONCE):
        kind = type(value).__name__
        raise OutputError(f"{who} returned a `{kind}`, which can be read only once; return a list")
    try:
        return contract.check(value)
    except MismatchError as error:
        raise OutputError(f"what {who} returned is no {contract.name}: {error}") from None


def explain(error: ValidationError, skip: int = 0, most: int = 8) -> str:
    """A validation error on one line, without pydantic's links."""
    problems = []
    for detail in error.errors(include_url=False)[:most]:
        where = ".".join(map(str, detail["loc"][skip:]))
        got = "" if detail["type"] == "missing" else f" (got {brief(detail['input'])})"
        problems.append(f"{where}{': ' if where else ''}{detail['msg']}{got}")
    if error.error_count() > most:
        problems.append(f"and {error.error_count() - most} more")
    return "; ".join(problems)


def brief(value: object, most: int = 160) -> str:
    text = repr(value)
    return text if len(text) <= most else f"{text[:most]}..."


def _listed(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_listed, value))
    if type(value).__name__ == "ValidatorIterator":
        return [_listed(held) for held in value]
    is_record = isinstance(value, BaseModel) or dataclasses.is_dataclass(value)
    if isinstance(held := getattr(value, "__dict__", None) if is_record else value, dict):
        held.update({key: _listed(one) for key, one in held.items()})
    return value


def _is_plain_dataclass(cls: object) -> bool:
    return dataclasses.is_dataclass(cls) and not hasattr(cls, "__pydantic_validator__")


def _dataclass_fields(hint: Hint, names: Namespace | None) -> dict[str, Hint]:
    declared = hints.fields(hint, names)
    return {f.name: declared[f.name] for f in dataclasses.fields(hints.split(hint)[0])}


def _shape_test(
    hint: Hint, names: Namespace | None, within: tuple[Hint, ...], *, is_loose: bool = False
) -> Callable[[Any], bool]:
    """A quick test that a value has the type as it stands. `False` leaves it to pydantic.

    A loose one goes by classes alone, and leaves constraints aside.
    """
    if is_loose and (hint := hints.bare(hint)) in within:
        return lambda value: True
    if get_origin(hint) in (Required, NotRequired):
        hint = get_args(hint)[0]
    if hint is None:
        hint = hints.NoneType
    if hints.bare(hint) is not hint or hint in within:  # constraints, aliases and recursion
        return lambda value: False

    def test_of(inner: Hint) -> Callable[[Any], bool]:
        return _shape_test(inner, names, (*within, hint), is_loose=is_loose)

    cls, arguments = hints.split(hint)
    if cls is Any or cls is object:
        return lambda value: True
    if len(hints.members(hint)) > 1:
        tests = [test_of(choice) for choice in arguments]
        return lambda value: any(test(value) for test in tests)
    if cls is Literal:
        return lambda value: any(type(value) is type(a) and value == a for a in arguments)
    if hints.is_subclass(hint, BaseModel):
        return lambda value: isinstance(value, hint)
    if typing_extensions.is_typeddict(cls):
        keys = {name: test_of(field) for name, field in hints.fields(hint, names).items()}
        required = hints.required_keys(hint, names)
        return lambda value: (
            isinstance(value, dict)
            and required <= value.keys()
            and all(key not in keys or keys[key](held) for key, held in value.items())
        )
    if _is_plain_dataclass(cls):
        fields = {name: test_of(field) for name, field in _dataclass_fields(hint, names).items()}
        return lambda value: (
            isinstance(value, cls)
            and all(hasattr(value, n) and test(getattr(value, n)) for n, test in fields.items())
        )
    if arguments and (cls in _SEQUENCES or (cls is tuple and arguments[-1] is Ellipsis)):
        item = test_of(arguments[0])
        return lambda value: (
            isinstance(value, cls) and isinstance(value, abc.Collection) and all(map(item, value))
        )
    if arguments and cls is tuple:
        items = [test_of(argument) for argument in arguments]
        return lambda value: (
            isinstance(value, tuple)
            and len(value) == len(items)
            and all(test(held) for test, held in zip(items, value, strict=True))
        )
    if len(arguments) == 2 and hints.is_subclass(cls, abc.Mapping):
        key, held = test_of(arguments[0]), test_of(arguments[1])
        return lambda value: (
            isinstance(value, cls) and all(map(key, value)) and all(map(held, value.values()))
        )
    if is_loose and isinstance(cls, type):
        return lambda value: hints.is_subclass(type(value), cls)
    if cls is int:
        return lambda value: isinstance(value, int) and not isinstance(value, bool)
    is_plain = not arguments and not hints.is_record(cls)
    return lambda value: is_plain and type(value) is cls


def _admit_typed_dict(cls: Any, names: Namespace | None) -> None:
    """Let pydantic read a `typing.TypedDict`, which it refuses before Python 3.12.

    The class may sit in a field of the user's dataclass, where no substitute can be put, so the
    hook goes on the class itself.
    """
    if not typing.is_typeddict(cls) or "__get_pydantic_core_schema__" in vars(cls):
        return
    twins: dict[Hint, Any] = {}
    required_as: Any = Required
    optional_as: Any = NotRequired

    def schema(source: Hint, handler: Any) -> Any:
        if source not in twins:
            required = hints.required_keys(source, names)
            keys = {
                name: (required_as if name in required else optional_as)[field]
                if get_origin(field) not in (Required, NotRequired)
                else field
                for name, field in hints.fields(source, names).items()
            }
            make: Any = typing_extensions.TypedDict
            twins[source] = make(cls.__name__, keys)
            twins[source].__doc__ = cls.__doc__
            if hasattr(cls, "__pydantic_config__"):
                twins[source].__pydantic_config__ = cls.__pydantic_config__
        return handler.generate_schema(twins[source])

    cls.__get_pydantic_core_schema__ = staticmethod(schema)
