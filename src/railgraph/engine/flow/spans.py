"""The span of a call in a flow."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from railgraph.core.codec import UnstorableError
from railgraph.core.errors import NodeError
from railgraph.engine.flow.machine import Arguments
from railgraph.engine.runs import Site
from railgraph.engine.tracing.steps import facts_of, note, show_output, traced
from railgraph.ir.flow import blocks
from railgraph.ir.steps import core_of

_UNCHANGING = (str, bytes, int, float, bool, type(None))


def named(place: blocks.Site, arguments: Arguments | None) -> dict[str, Any]:
    given, by_name = arguments or ((), {})
    if place.names is not None:
        return dict(zip(place.names, (*given, *by_name.values()), strict=True))
    taken = {*by_name, *(read.name for read in place.step.reads if read.origin == "context")}
    own = (one.name for one in core_of(place.step.body).params if one.name not in taken)
    names = itertools.chain(own, (f"argument {number}" for number in itertools.count(1)))
    return {**dict(zip(names, given, strict=False)), **by_name}


@contextlib.contextmanager
def traced_call(
    site: Site, place: blocks.Site, arguments: Arguments | None, *, is_anchor: bool
) -> Iterator[tuple[Site, Callable[[object], None]]]:
    """It gives the site within the span, and what is to be called with the output."""
    tracer = site.run.tracer
    inputs = {} if tracer is None else named(place, arguments)

    def ended(output: object) -> None:
        if tracer is None or inside is site or inside.span is None or not tracer.wants_values:
            return
        if not inside.has("output"):
            show_output(inside, output)
        if place.names is None and place.step.effect != "none":  # a function gets the very objects
            held = {k: v for k, v in inputs.items() if type(v) not in _UNCHANGING}
            if not tracer.inputs_of(held, site.run.codec).items() <= inside.span.inputs.items():
                note(inside, changes_arguments=True)

    facts: Any = {"call": True, **facts_of(place.step)}
    facts |= {"place": site.place} if is_anchor else {}
    with traced(site, "node", place.label, inputs, **facts) as inside:
        try:
            yield inside, ended
        except NodeError as error:  # the flow may catch it, and a fork must then catch the same
            if is_anchor and tracer and tracer.wants_values and inside is not site and inside.span:
                with contextlib.suppress(UnstorableError):
                    if not tracer.is_private(text := site.run.codec.dumps(error.__cause__)):
                        inside.span.texts["failure"] = text
            raise
