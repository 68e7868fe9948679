"""What lets a type checker know the type of `result[classify]`."""

from __future__ import annotations

from typing import Generic, TypeVar

T_co = TypeVar("T_co", covariant=True)


class Handle(Generic[T_co]):
    """Names a node whose output, after its modifiers, is a `T_co`."""

    name: str
