"""The modifiers that `|` puts around a node. Their values are checked with the pipeline."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, Generic, Literal, Never, TypeVar, overload

from railgraph.core.errors import Failure
from railgraph.core.handles import Handle
from railgraph.core.source import Source

Over = str | Handle[Any]
Key = str | Callable[[Any], Hashable]
Named = str | Callable[[Any], object]
"""A function of one argument, or the name of one."""

Shape_co = TypeVar("Shape_co", covariant=True)
Failed_co = TypeVar("Failed_co", covariant=True)


class Modifier:
    def __init__(self) -> None:
        self._source = Source.of_frame(sys._getframe(2))

    def __repr__(self) -> str:
        given = (f"{k}={v!r}" for k, v in vars(self).items() if k[0] != "_" and v is not None)
        return f"{type(self).__name__}({', '.join(given)})"


class Each(Modifier, Generic[Shape_co, Failed_co]):
    """Run the node for each item of a collection, in parallel.

    `over` is a node or an input, with an optional path: `"split.sections"`. With a `key` the
    output is a dict, and without one a list; both keep the order of the items. With
    `on_error="collect"`, an item that fails gives a `Failure` and the run goes on.
    """

    @overload
    def __init__(
        self: Each[Literal["list"], Never],
        over: Over,
        key: None = None,
        *,
        on_error: Literal["raise"] = "raise",
    ) -> None: ...
    @overload
    def __init__(
        self: Each[Literal["dict"], Never],
        over: Over,
        key: Key,
        *,
        on_error: Literal["raise"] = "raise",
    ) -> None: ...
    @overload
    def __init__(
        self: Each[Literal["list"], Failure],
        over: Over,
        key: None = None,
        *,
        on_error: Literal["collect"],
    ) -> None: ...
    @overload
    def __init__(
        self: Each[Literal["dict"], Failure], over: Over, key: Key, *, on_error: Literal["collect"]
    ) -> None: ...
    def __init__(self, over: Over, key: Key | None = None, *, on_error: str = "raise") -> None:
        super().__init__()
        self.over = over
        self.key = key
        self.on_error = on_error


class Oracle(Modifier):
    """Run the node `n` times in parallel, and merge the variants with a function or a prompt.

    Every variant must succeed, unless `min_successes` says that fewer will do.
    """

    def __init__(
        self,
        n: int = 3,
        merge_fn: Named | None = None,
        merge_prompt: str | Path | None = None,
        *,
        min_successes: int | None = None,
    ) -> None:
        super().__init__()
        self.n = n
        self.merge_fn = merge_fn
        self.merge_prompt = merge_prompt
        self.min_successes = min_successes


class Loop(Modifier):
    """Repeat the node on its own output until `until(output)` is true.

    After `max_iterations` the run fails, or with `on_limit="keep"` goes on with the last output.
    `feeds` names the parameter that gets the output, where more than one could.
    """

    def __init__(
        self,
        until: Named,
        max_iterations: int = 10,
        *,
        feeds: str | None = None,
        on_limit: Literal["raise", "keep"] = "raise",
    ) -> None:
        super().__init__()
        self.until = until
        self.max_iterations = max_iterations
        self.feeds = feeds
        self.on_limit = on_limit


class Operator(Modifier):
    """Pause after the node, for a person to approve, edit or reject its output.

    `when` gets the state, with the node's own output under its name, and returns a payload to pause
    with, or something false. Without it, the run always pauses, and the output is the payload.
    """

    def __init__(self, when: Named | None = None) -> None:
        super().__init__()
        self.when = when


class If(Modifier):
    """Run the node only if the condition holds; otherwise its output is `None`.

    The condition gets the node's inputs as attributes: `If(lambda s: s.check.failed)`.
    """

    def __init__(self, condition: Named) -> None:
        super().__init__()
        self.condition = condition
