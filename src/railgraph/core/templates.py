"""Prompt templates: Jinja, sandboxed and strict. A value is inserted as text, never evaluated."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from railgraph.core.values import as_text, jsonable


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        # `claims.items` on a TypedDict means its key, and Jinja would take the dict's method.
        if isinstance(obj, Mapping) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


def finalize(value: object) -> object:
    return value if isinstance(value, jinja2.Undefined) else as_text(value)


def to_json(value: object, indent: int | None = None) -> str:
    # Jinja's own filter knows no models, and escapes for HTML.
    if isinstance(value, jinja2.Undefined):
        value._fail_with_undefined_error()
    return json.dumps(jsonable(value), indent=indent, ensure_ascii=False)


_JINJA = _Environment(undefined=jinja2.StrictUndefined, finalize=finalize)
_JINJA.filters["tojson"] = to_json
BUILT_IN_NAMES = frozenset(_JINJA.globals)
_JINJA_GLOBALS = dict(_JINJA.globals)
_JINJA.globals.clear()  # so that an input called `range` or `namespace` counts as mentioned


class Template:
    """A parsed template. Making one raises `jinja2.TemplateSyntaxError` for a malformed text."""

    def __init__(self, text: str) -> None:
        self.tree: nodes.Template = _JINJA.parse(text)
        self.variables: tuple[str, ...] = tuple(sorted(meta.find_undeclared_variables(self.tree)))
        self._text = text

    @functools.cached_property
    def _compiled(self) -> jinja2.Template:
        return _JINJA.from_string(self._text, globals=_JINJA_GLOBALS)

    def render(self, values: Mapping[str, object]) -> str:
        return "".join(self._generate(values))

    def pieces(self, values: Mapping[str, object]) -> list[str]:
        """The rendered text, cut before and after each value that is inserted."""
        return list(self._generate(values))

    def lead(self, values: Mapping[str, object], unknown: Collection[str]) -> list[str]:
        """The pieces up to the first that needs one of the `unknown` values."""
        known = {name: value for name, value in values.items() if name not in unknown}
        pieces: list[str] = []
        with contextlib.suppress(Exception):  # a filter may fail in any way on what is undefined
            pieces.extend(self._generate(known))
        return pieces

    def _generate(self, values: Mapping[str, object]) -> Iterator[str]:
        return self._compiled.generate(values)


@functools.lru_cache(maxsize=4096)
def parse(text: str) -> Template:
    return Template(text)
