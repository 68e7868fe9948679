"""Puts arguments and results into JSON's types."""

from __future__ import annotations

import base64
import dataclasses
import json
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from railgraph.core.contracts import MismatchError

DEEPEST_ARGUMENT = 64
DEEPEST_RESULT = 200
_ATOMS = frozenset({str, int, float, bool, type(None)})


def as_arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    """A copy that shares nothing with `given`, or a `MismatchError`."""
    copied: dict[str, Any] = _plain(given, DEEPEST_ARGUMENT, is_strict=True, opened=_as_input)
    return copied


def as_data(value: Any) -> Any:
    """What has no JSON form, such as bytes, stays as it is: the call has been paid for."""
    try:
        return _plain(value, DEEPEST_RESULT, is_strict=False)
    except MismatchError:
        return value


def as_stored(value: Any) -> Any:
    """What any checkpointer gives back unchanged, or a `MismatchError`."""
    return _storable(_plain(value, DEEPEST_RESULT, is_strict=True))


def _as_input(value: Any) -> Any:
    """An object in the form that its type reads back. Its JSON may differ, without a word."""
    if hasattr(value, "get_secret_value"):
        raise MismatchError(
            f"a `{type(value).__name__}` would be sent as stars; pass its get_secret_value(), "
            "which the plan will then hold"
        )
    if isinstance(value, Iterator):
        raise MismatchError(f"a `{type(value).__name__}` is not read; pass its content")
    if isinstance(value, BaseModel):
        return _as_input(value.model_dump(by_alias=True, round_trip=True))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value


def _plain(
    value: Any, depth: int, *, is_strict: bool, opened: Callable[[Any], Any] | None = None
) -> Any:
    if type(value) in _ATOMS:
        return value
    if not depth:
        raise MismatchError("the nesting is too deep")

    def inner(held: Any) -> Any:
        return _plain(held, depth - 1, is_strict=is_strict, opened=opened)

    value = opened(value) if opened else value
    if isinstance(value, Mapping):
        plain = {_key(key): inner(held) for key, held in value.items()}
        if len(plain) < len(value):
            raise MismatchError("two keys of a dict are the same as text")
        return plain
    if isinstance(value, list | tuple):
        return [*map(inner, value)]
    if isinstance(value, bytes | bytearray):
        return _text_of(value) if is_strict else value
    try:
        return to_jsonable_python(value, by_alias=False, polymorphic_serialization=True)
    except ValueError:
        if is_strict:
            raise MismatchError(f"a `{type(value).__name__}` has no JSON form") from None
        return value


def _key(key: object) -> str:
    if type(key) is str:
        return key
    try:
        return str(*to_jsonable_python({key: None}))
    except (TypeError, ValueError):
        raise MismatchError(f"a `{type(key).__name__}` cannot be a key in JSON") from None


def _text_of(content: bytes | bytearray) -> object:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(content).decode()}


def _storable(value: Any) -> Any:
    match value:
        case dict():
            return {_storable(key): _storable(held) for key, held in value.items()}
        case list():
            return [_storable(held) for held in value]
        case str():
            return value.encode(errors="backslashreplace").decode()  # a lone surrogate
        case int() if not -(2**63) <= value < 2**64:  # msgpack's range
            return str(value)
        case float() if not math.isfinite(value):
            return json.dumps(value)
    return value
