"""Makes the spans of one run, and tells whatever watches it of them."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from railgraph.core.codec import Codec, UnstorableError, readable
from railgraph.core.secrets import SHORTEST, in_environment, secrets_in, texts_in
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
        hidden = [k for k, v in self._context.items() if isinstance(v, str) and len(v) >= SHORTEST]
        self.root = self.span("run", name, RUN, (), None, {"hidden": hidden} if hidden else {})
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
            for cached in ("secrets", "_written_secrets", "_resources", "_written_resources"):
                vars(self).pop(cached, None)

    def inputs_of(
        self, values: Mapping[str, Any], codec: Codec, *, are_stored: bool = False
    ) -> dict[str, str]:
        """Values that are in the graph's state `are_stored` anyway. Others may be the context's."""
        return {name: self._input(value, codec, are_stored) for name, value in values.items()}

    def is_private(self, text: str) -> bool:
        """Whether this JSON has a key in it, or text from within the context."""
        return any(written in text for written in self._written_resources)

    def _input(self, value: object, codec: Codec, is_stored: bool) -> str:
        try:
            text = codec.dumps(value)
        except UnstorableError:
            return json.dumps(f"<{type(value).__name__}, not stored>")
        if not is_stored and self.is_private(text):
            return codec.dumps(_without(self._resources, readable(text)))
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
            return _json(_without(self.secrets, json.loads(text)))
        return text

    @functools.cached_property
    def secrets(self) -> dict[str, str]:
        """The longest first, each with what stands for it."""
        keys = (*secrets_in(self._context), *in_environment(), *self._hidden)
        found = {key.strip(): "[redacted]" for key in keys}
        found |= {v: f"[context: {k}]" for k, v in self._context.items() if isinstance(v, str)}
        return _longest_first(found)

    @functools.cached_property
    def _resources(self) -> dict[str, str]:
        """The secrets, and the texts in the fields of the context's resources."""
        held = ((name, texts_in({name: value})) for name, value in self._context.items())
        inner = {text: f"[context: {name}]" for name, found in held for _, text in found}
        return _longest_first(inner | self.secrets)

    @functools.cached_property
    def _written_resources(self) -> list[str]:
        return [_json(text)[1:-1] for text in self._resources]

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


def _longest_first(found: Mapping[str, str]) -> dict[str, str]:
    return {k: found[k] for k in sorted(found, key=len, reverse=True) if len(k) >= SHORTEST}


def _without(secrets: Mapping[str, str], data: Any) -> Any:
    if isinstance(data, dict):
        return {_without(secrets, key): _without(secrets, held) for key, held in data.items()}
    if isinstance(data, list):
        return [_without(secrets, held) for held in data]
    if isinstance(data, str) and data not in _OWN_WORDS:
        for secret, stand_in in secrets.items():
            data = data.replace(secret, stand_in)
    return data


def _json(data: object) -> str:
    text = json.dumps(data, ensure_ascii=False, default=str, separators=(",", ":"))
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
