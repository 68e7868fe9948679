"""Marks for parameters that no node feeds: `Annotated[T, FromInput]` and its twin."""

from __future__ import annotations

from typing import Annotated, get_args

from railgraph.core import hints
from railgraph.core.hints import Hint


class FromInput:
    """The parameter is an input of the pipeline, given as `run(input=...)`."""


class FromContext:
    """The parameter is a resource, given as `run(context=...)`. It is never copied or stored."""


def unmarked(hint: Hint) -> tuple[Hint, type | None]:
    """The type without `FromInput` or `FromContext`, and which of them it had."""
    meant = hints.unaliased(hint)
    if hints.get_origin(meant) is Annotated:
        base, *notes = get_args(meant)
        for marker in (FromInput, FromContext):
            rest = [n for n in notes if n is not marker and not isinstance(n, marker)]
            if len(rest) < len(notes):
                return (Annotated[(base, *rest)] if rest else base), marker
    elif get_args(hint) and len(hints.members(hint)) > 1:
        parts = [unmarked(argument) for argument in get_args(hint)]
        if found := next((marker for _, marker in parts if marker), None):
            return hints.union(part for part, _ in parts), found
    return hint, None
