"""Keeps the paths of a spec's fan-outs to data.

The engine follows a path with `getattr`, and a few attributes lead from an ordinary object to the
globals of a module. So every step but the last must start from a type that lists its fields.
"""

from __future__ import annotations

from collections import abc
from collections.abc import Iterator, Sequence

from railgraph.core import hints
from railgraph.core.diagnostics import Code, Diagnostic
from railgraph.core.hints import Hint, Namespace
from railgraph.ir import paths
from railgraph.ir.steps import FanOut


def loose_paths(fan_out: FanOut, root: Hint, node: str, names: Namespace) -> Iterator[Diagnostic]:
    key = fan_out.key if isinstance(fan_out.key, tuple) else ()
    walks: list[tuple[str, Code, Hint, Sequence[str]]] = [
        ("over", "bad-map-path", root, fan_out.path),
        ("key", "bad-map-key", fan_out.element, key),
    ]
    for keyword, code, start, path in walks:
        if (name := _first_loose(start, path, names)) is not None:
            yield Diagnostic.at(
                fan_out.source.keyword(keyword),
                code,
                f"`{node}` reads on from `{name}`, which is a part of a value with no known fields",
                "give that value a type with fields, or `dict`, under `inputs` or `outputs`.",
            )


def _first_loose(hint: Hint, path: Sequence[str], names: Namespace) -> str | None:
    for name in path[:-1]:
        try:
            reached = paths.follow(hint, [name], names)
        except paths.PathError:  # the verifier reports it
            return None
        if not all(map(_holds_data, hints.members(hint))):
            return name
        hint = reached
    return None


def _holds_data(hint: Hint) -> bool:
    return hints.is_record(hint) or hints.is_subclass(hints.split(hint)[0], abc.Mapping)
