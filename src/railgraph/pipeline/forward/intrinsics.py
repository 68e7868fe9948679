"""What lowered code calls to do the things that Python's own bytecode does."""

from __future__ import annotations

from types import MethodType
from typing import Any

from railgraph.core.errors import Halt, LoopLimitError


def look_up(holder: object, method: str) -> None:
    """Fail now, as Python would, if a method that is called after a node does not exist."""
    if not hasattr(type(holder), method):
        getattr(holder, method)


def by_key(choose: Any, pairs: list[tuple[Any, Any]], **options: Any) -> Any:
    """`sorted`, `min` or `max`, of items whose keys are known already."""
    keys = (key for _, key in pairs)
    return choose([item for item, _ in pairs], key=lambda _: next(keys), **options)


def is_same(called: object, choice: object) -> bool:
    return called is choice or (isinstance(called, MethodType) and called == choice)


def unchecked(value: Any) -> Any:
    """The value, of a type that the verifier does not know."""
    return value


def catches(error: BaseException, kinds: Any) -> bool:
    """Whether `except kinds` takes the error. Unlike `isinstance`, it goes by real bases alone."""
    listed = kinds if isinstance(kinds, tuple) else (kinds,)
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in listed):
        raise TypeError("catching classes that do not inherit from BaseException is not allowed")
    return any(kind in type(error).__mro__ for kind in listed)


def counted(passes: int, limit: int, loop: str) -> int:
    if passes >= limit:
        message = (
            f"{loop} did not end within {limit} iterations; to allow more, write "
            "`class Name(ForwardConstruct, max_iterations=...)`"
        )
        raise Halt(LoopLimitError(message, None))
    return passes + 1
