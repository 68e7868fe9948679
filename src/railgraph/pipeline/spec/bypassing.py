"""Finds where a spec would call a function directly, and so round the `Tool` that guards it."""

from __future__ import annotations

from collections.abc import Iterator

from railgraph.core.source import Source
from railgraph.ir.steps import (
    Body,
    Ensemble,
    FanOut,
    Function,
    Guard,
    Repeat,
    Review,
    Script,
    Think,
    layers,
)
from railgraph.pipeline.lending import SpecHome
from railgraph.pipeline.scope import Scope
from railgraph.tools.declaring import name_of


def check_calls(body: Body, scope: Scope, at: Source) -> None:
    for layer in layers(body):
        for function, place in _called(layer, at):
            check_call(function, scope, place)


def check_call(function: object, scope: Scope, at: Source) -> None:
    if isinstance(scope.home, SpecHome) and scope.home.is_gated(function, scope.resources):
        scope.report(
            at,
            "bad-tool",
            f"`{scope.node}` calls `{name_of(function)}` directly, but it is provided as a tool "
            "with a budget, a policy or an approval",
            "list it under the `tools` of an agent or act node.",
        )


def _called(layer: Body, at: Source) -> Iterator[tuple[object, Source]]:
    match layer:
        case Script():
            yield layer.call, at.keyword("fn")
        case Think():
            for tool in layer.tools:
                yield from ((one, at.keyword("tools")) for one in (*tool.policies, *tool.approvals))
        case (
            FanOut(key=Function() as function)
            | Ensemble(merge=Function() as function)
            | Repeat(until=Function() as function)
            | Guard(condition=Function() as function)
            | Review(condition=Function() as function)
        ):
            yield function.call, function.source
