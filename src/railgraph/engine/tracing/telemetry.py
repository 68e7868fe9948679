"""A run's spans as OpenTelemetry's, by its conventions for generative AI."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from railgraph.core.codec import readable
from railgraph.core.errors import node_of, show_path
from railgraph.core.journaling import ABSENT
from railgraph.core.settings import Settings
from railgraph.core.spans import Span
from railgraph.engine.tracing import conventions

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_OWN = "telemetry"
_tracers: dict[Any, Any] = {}


class Telemetry:
    """Made on the caller's thread, whose current span becomes the run's parent."""

    def __init__(self, run_id: str, provider: Any, *, has_content: bool) -> None:
        from opentelemetry import context, trace

        self.run_id, self.has_content = run_id, has_content
        self._trace, self._context, self._outer = trace, context, context.get_current()
        if provider not in _tracers:
            _tracers[provider] = provider.get_tracer("railgraph", version("railgraph"))
        self._tracer = _tracers[provider]

    @classmethod
    def if_set_up(cls, run_id: str, settings: Settings) -> Telemetry | None:
        # A program that has not imported it has set no provider, and need not pay for the import.
        trace = sys.modules.get("opentelemetry.trace")
        if trace is None or not hasattr(trace, "get_tracer_provider"):
            return None
        provider = trace.get_tracer_provider()
        if isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider):
            return None
        asked = os.environ.get(CAPTURE, "").lower() in ("true", "span_only", "span_and_event")
        has_content = asked if settings.trace_content is None else settings.trace_content
        return cls(run_id, provider, has_content=has_content)

    def changed(self, span: Span) -> None:
        if _OWN not in span.held:
            self._begin(span)
        if span.end is not None and (own := span.held[_OWN]).is_recording():
            own.set_attributes(conventions.at_end(span) | {"railgraph.status": span.status})
            if self.has_content:
                own.set_attributes(_content(span))
            for retry in span.facts.get("retries", ()):
                about = {"railgraph.wait": retry["wait"], "error.type": retry["type"]}
                own.add_event("railgraph.retry", about, _nanoseconds(retry["time"]))
            if span.status == "failed":
                own.set_attribute("error.type", span.error_type or "_OTHER")
                # The message of an error may quote a prompt, a reply or a value.
                said = span.error if self.has_content else None
                own.set_status(self._trace.StatusCode.ERROR, said)
            own.end(_nanoseconds(span.end))

    @contextlib.contextmanager
    def active(self, span: Span) -> Iterator[None]:
        token = self._context.attach(span.held[f"{_OWN} context"])
        try:
            yield
        finally:
            self._context.detach(token)

    def _begin(self, span: Span) -> None:
        name, attributes = conventions.at_start(span)
        attributes["railgraph.run.id"] = self.run_id
        if span.path:
            attributes |= {"railgraph.node": node_of(span.path)}
            attributes |= {"railgraph.path": show_path(span.path)}
        kinds, is_remote = self._trace.SpanKind, span.facts.get("provider", "local") != "local"
        around = span.parent.held[f"{_OWN} context"] if span.parent else self._outer
        own = span.held[_OWN] = self._tracer.start_span(
            name,
            around,
            kinds.CLIENT if is_remote else kinds.INTERNAL,
            attributes,
            start_time=_nanoseconds(span.start),
        )
        span.held[f"{_OWN} context"] = self._trace.set_span_in_context(own, around)


def _content(span: Span) -> dict[str, str]:
    found: dict[str, Any] = {}
    if span.kind == "model":
        found["gen_ai.input.messages"] = [
            conventions.message(json.loads(text)) for text in span.messages
        ]
        if "tools" in span.texts:
            tools = json.loads(span.texts["tools"])
            found["gen_ai.tool.definitions"] = [{"type": "function", **one} for one in tools]
        if span.output is not ABSENT:
            reply = conventions.message({"role": "assistant", **span.output})
            reason = conventions.finish_reason(span.facts.get("finish_reason", ""), reply)
            found["gen_ai.output.messages"] = [reply | {"finish_reason": reason}]
    elif span.kind == "tool":
        found["gen_ai.tool.call.arguments"] = readable(span.inputs["arguments"])
        if span.status == "ok":
            found["gen_ai.tool.call.result"] = span.output.result
    return {
        name: held if isinstance(held, str) else json.dumps(held, default=str)
        for name, held in found.items()
    }


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
