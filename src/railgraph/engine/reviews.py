"""What `If` and `Operator` do at run time: each asks a condition about the state."""

from __future__ import annotations

import functools
from typing import Any

from railgraph.core.answers import Edit, Question
from railgraph.core.names import suggest
from railgraph.core.values import isolated
from railgraph.engine.calls import Values, Work, blamed, call_function, remembered
from railgraph.engine.runs import Site
from railgraph.engine.tracing.steps import end_as
from railgraph.ir.steps import Guard, Review, as_identifier

UPSTREAM = "@"
"""Leads the name of a value that a step is given only so that its review can see it."""


def guard_work(
    guard: Guard, inner: Work, name: str, aliases: Values, resources: frozenset[str]
) -> Work:
    """`aliases` gives the parameter that holds each node's output, by that node's name."""

    async def holds(site: Site, values: Values) -> bool:
        assert guard.condition is not None
        state = _State(_named(values, aliases), resources, "no input of its node")
        with blamed(site):
            return bool(await call_function(site, guard.condition, state))

    async def work(site: Site, values: Values) -> Any:
        if await remembered(site, name, functools.partial(holds, site, values)):
            return await inner(site, values)
        site.emit("node_skipped")
        end_as(site, "skipped")
        return None

    return work


def review_work(
    review: Review, inner: Work, name: str, aliases: Values, resources: frozenset[str]
) -> Work:
    """`name` is that of the review's editor too."""

    async def payload_of(site: Site, values: Values, output: Any) -> list[Any]:
        if review.condition is None:
            return [output]
        earlier = {k[1:]: v for k, v in values.items() if k.startswith(UPSTREAM)}
        own = as_identifier(site.node.rpartition(".")[2])
        seen = earlier | _named(values, aliases) | {own: output}
        state = _State(seen, resources, "not its node, an input, or a node that it comes after")
        with blamed(site):
            payload = await call_function(site, review.condition, state)
            return [payload] if payload else []

    async def work(site: Site, values: Values) -> Any:
        output = await remembered(site, f"{name} output", functools.partial(inner, site, values))
        asked = await remembered(site, name, functools.partial(payload_of, site, values, output))
        if not asked:
            return output
        with blamed(site):
            if (answer := site.answer(name)) is None:
                site.pause([Question(name, "review", asked[0], output, name)])
        # A rejection has ended the run before any node was started again.
        return answer.value if isinstance(answer, Edit) else output

    return work


def _named(values: Values, aliases: Values) -> dict[str, Any]:
    return {alias: values[name] for alias, name in aliases.items() if name in values} | {**values}


class _State:
    """What a condition sees. A value is copied when it is first read."""

    def __init__(self, values: Values, resources: frozenset[str], otherwise: str) -> None:
        self.__values, self.__resources, self.__otherwise = values, resources, otherwise

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_State__"):  # of a copy that is not filled yet
            raise AttributeError(name)
        if name not in self.__values:
            hint = suggest(name, dir(self), "they are")
            raise AttributeError(
                f"the condition reads `{name}`, which is {self.__otherwise}: {hint}"
            )
        value = self.__values[name]
        return vars(self).setdefault(name, value if name in self.__resources else isolated(value))

    def __dir__(self) -> list[str]:
        return [name for name in self.__values if name.isidentifier()]
