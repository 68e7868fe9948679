"""Opens a span for the work at a site, and ends it as the work ends."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from langgraph.errors import GraphBubbleUp, GraphInterrupt

from railgraph.core.codec import UnstorableError
from railgraph.core.errors import NodeError, StoppedError
from railgraph.core.journaling import ABSENT
from railgraph.core.spans import CALL, Span, SpanKind, SpanStatus
from railgraph.ir.steps import Script, Step, core_of

if TYPE_CHECKING:
    from railgraph.engine.runs import Site


def traced(
    site: Site,
    kind: SpanKind,
    name: str,
    inputs: Mapping[str, Any] | None = None,
    slot: str = "output",
    **facts: Any,
) -> contextlib.AbstractContextManager[Site]:
    """It gives the site within the span. Work that the journal has in `slot` gets none."""
    if site.run.tracer is None or site.has(slot):
        return contextlib.nullcontext(site)
    return _spanned(site, kind, name, slot, facts, inputs)


@contextlib.contextmanager
def in_call(
    site: Site,
    kind: SpanKind,
    name: str,
    slot: str,
    facts: dict[str, Any],
    inputs: Mapping[str, Any] | None,
) -> Iterator[Span | None]:
    with _spanned(site, kind, name, slot, facts, inputs) as inside:
        span, token = inside.span, CALL.set(inside.span)
        try:
            yield span
        except BaseException:
            if span is not None and kind == "model" and span.output is not ABSENT:
                show_output(inside, span.output)  # it was cut off or refused, and is not journalled
            raise
        finally:
            CALL.reset(token)


def current(site: Site) -> contextlib.AbstractContextManager[Any]:
    """Makes the span around the site the parent of those that the user's own code makes."""
    tracer = site.run.tracer
    span = site.span or (tracer.root if tracer else None)
    return tracer.active(span) if tracer and span else contextlib.nullcontext()


def show_output(site: Site, value: object) -> None:
    """For a step whose output has no line of its own in the journal."""
    tracer, span = site.run.tracer, site.span
    if tracer is not None and tracer.wants_values and span is not None:
        with contextlib.suppress(UnstorableError):
            span.texts["output"] = site.run.codec.dumps(value)


def facts_of(step: Step) -> dict[str, Any]:
    is_code = step.effect == "unknown" and isinstance(core_of(step.body), Script)
    return {"code": True} if is_code else {}


def note(site: Site, **facts: object) -> None:
    if site.span is not None:
        site.span.note(**facts)


def end_as(site: Site, status: SpanStatus, error: str = "", error_type: str = "") -> None:
    """For work that ends so without raising."""
    if (span := site.span) is not None:
        span.status, span.error, span.error_type = status, error, error_type
        span.note(ending=status)


def ending_of(site: Site, error: BaseException) -> tuple[SpanStatus, str, str]:
    """A span's status, error and type of error."""
    if isinstance(error, GraphInterrupt):
        return "paused", "", ""
    if isinstance(error, StoppedError | GraphBubbleUp) or not isinstance(error, Exception):
        return "stopped", "", ""
    failure = error if isinstance(error, NodeError) else site.failure(error)
    return "failed", failure.reason, type(failure.__cause__ or error).__name__


@contextlib.contextmanager
def _spanned(
    site: Site,
    kind: SpanKind,
    name: str,
    slot: str,
    facts: dict[str, Any],
    inputs: Mapping[str, Any] | None,
) -> Iterator[Site]:
    tracer = site.run.tracer
    assert tracer is not None
    span = tracer.span(kind, name, site.key(slot), site.path, site.span, facts)
    if inputs and tracer.wants_values:
        are_stored = site.span is None and "call" not in facts
        span.inputs = tracer.inputs_of(inputs, site.run.codec, are_stored=are_stored)
    span.changed(span)
    try:
        with tracer.active(span):
            yield site.within(span)
    except BaseException as error:
        tracer.end(span, *ending_of(site, error))
        raise
    tracer.end(span, "ok")
