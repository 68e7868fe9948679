"""Makes the spans of one run, and tells whatever watches it of them."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from railgraph.core.codec import Codec, UnstorableError, readable
from railgraph.core.secrets import SHORTEST, in_environment, secrets_in
from railgraph.core.settings import Settings
from railgraph.core.spans import RUN, Span, SpanKind, SpanStatus, Watcher, now
from railgraph.engine.tracing.telemetry import Telemetry

if TYPE_CHECKING:
    from railgraph.runs.spans import SpanLog

_OWN_WORDS = frozenset({"assistant", "tool_calls", "tool_call_id"})


class Tracer:
    def __init__(self, context: Mapping[str, Any], telemetry: Telemetry | None) -> None:
        self.watchers: list[Watcher] = []
        self.telemetry = telemetry
        self.wants_values = False
        self.wants_prompts = False
        self.root: Span | None = None
        self._context = context
        self._hidden: set[str] = set()

    def begin_run(self, name: str) -> None:
        self.root = self.span("run", name, RUN, (), None, {})
        self._changed(self.root)

    def span(
        self,
        kind: SpanKind,
        name: str,
        key: str,
        path: tuple[str, ...],
        parent: Span | None,
        facts: dict[str, Any],
    ) -> Span:
        """Nobody has been told of it yet."""
        return Span(kind, name, key, path, parent or self.root, facts, self._changed)

    def end(self, span: Span, status: SpanStatus, error: str = "", error_type: str = "") -> None:
        """A status that the work has set itself stands, unless that then raised."""
        if status != "ok" or span.status == "running":
            span.status, span.error, span.error_type = status, error, error_type
        span.end = now()
        self._changed(span)

    def active(self, span: Span) -> contextlib.AbstractContextManager[Any]:
        """Within it, the spans that the user's own code makes are its children."""
        return self.telemetry.active(span) if self.telemetry else contextlib.nullcontext()

    def hide(self, keys: Collection[str]) -> None:
        if not self._hidden.issuperset(keys):
            self._hidden = {*self._hidden, *keys}
            for cached in ("secrets", "_written_secrets"):
                vars(self).pop(cached, None)

    def inputs_of(self, values: Mapping[str, Any], codec: Codec) -> dict[str, str]:
        return {name: self._input(value, codec) for name, value in values.items()}

    def _input(self, value: object, codec: Codec) -> str:
        try:
            text = codec.dumps(value)
        except UnstorableError:
            return json.dumps(f"<{type(value).__name__}, not stored>")
        if any(written in text for written in self._written_secrets):
            return codec.dumps(self._without_secrets(readable(text)))
        return text

    def show_prompt(self, span: Span, messages: Any, tools: Any, schema: Any) -> None:
        beside = {"tools": tools, "schema": schema}
        span.texts |= {name: self.masked(held) for name, held in beside.items() if held}
        span.messages = [*map(self.masked, messages)]
        self._changed(span)

    def masked(self, data: Any) -> str:
        """Plain data as JSON, without keys and without the text that the context holds."""
        text = _json(data)
        if any(written in text for written in self._written_secrets):
            return _json(self._without_secrets(json.loads(text)))
        return text

    def _without_secrets(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {self._without_secrets(k): self._without_secrets(v) for k, v in data.items()}
        if isinstance(data, list):
            return [*map(self._without_secrets, data)]
        if isinstance(data, str) and data not in _OWN_WORDS:
            for secret, stand_in in self.secrets.items():
                data = data.replace(secret, stand_in)
        return data

    @functools.cached_property
    def secrets(self) -> dict[str, str]:
        """The longest first, each with what stands for it."""
        keys = (*secrets_in(self._context), *in_environment(), *self._hidden)
        found = {key.strip(): "[redacted]" for key in keys}
        found |= {v: f"[context: {k}]" for k, v in self._context.items() if isinstance(v, str)}
        return {k: found[k] for k in sorted(found, key=len, reverse=True) if len(k) >= SHORTEST}

    @functools.cached_property
    def _written_secrets(self) -> list[str]:
        return [_json(secret)[1:-1] for secret in self.secrets]

    def _changed(self, span: Span) -> None:
        for watcher in self.watchers:
            watcher.changed(span)


def tracer_for(
    run_id: str,
    context: Mapping[str, Any],
    settings: Settings,
    log: SpanLog | None,
    watcher: Watcher | None,
) -> Tracer | None:
    """`None` for a run that nothing watches."""
    telemetry = Telemetry.if_set_up(run_id, settings)
    if not (watchers := [one for one in (telemetry, log, watcher) if one is not None]):
        return None
    tracer, is_sent = Tracer(context, telemetry), telemetry is not None and telemetry.has_content
    tracer.watchers, tracer.wants_values = watchers, is_sent or log is not None
    tracer.wants_prompts = is_sent or watcher is not None
    if log is not None:
        log.has_prompts = settings.store_prompts
        tracer.wants_prompts |= settings.store_prompts
    return tracer


def _json(data: object) -> str:
    text = json.dumps(data, ensure_ascii=False, default=str, separators=(",", ":"))
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
