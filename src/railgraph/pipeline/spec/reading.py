"""Turns YAML, JSON or a dict into a tree of items, and stops as soon as it is too large."""

from __future__ import annotations

import bisect
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import yaml

from railgraph.core.diagnostics import Code
from railgraph.core.source import Span
from railgraph.pipeline.spec import limits
from railgraph.pipeline.spec.places import Item, Place, Problems, joined

_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[\[\]{}]|[^\s,:\[\]{}]+')
_SURROGATE = re.compile("[\ud800-\udfff]")
_NUMBER = re.compile(r"[-+]?[0-9]{1,30}(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,2})?")
_ODD_SPACE = re.compile(r"^[ -]*+(\w++:)?\u00a0", re.MULTILINE)
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_QUOTE = "quote text that has `: ` or ` #` in it, that starts with `{`, or has `[` inside `{...}`."
_SHORTEN = "split the pipeline, or move long prompts into the prompt folder."


def read_data(data: Mapping[str, Any], file: str, problems: Problems) -> Place:
    tree = _Tree(Place(file, 0), problems)
    tree.feed(Item(data))
    return tree.root()


def read_text(text: str, file: str, problems: Problems, *, is_json: bool) -> Place:
    if len(text) > limits.SIZE:
        refuse_size(file, problems)
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    tree = _Tree(Place(file, 1, lines=lines), problems)
    if lines[0].startswith("```"):
        message = "the spec is inside a Markdown code fence"
        tree.stop(Span(1), "bad-syntax", message, "remove the lines that start with ```.")
    text = "\n".join(lines)
    if text.strip():
        (_read_json if is_json else _read_yaml)(text, tree)
    return tree.root()


def refuse_size(file: str, problems: Problems) -> None:
    message = f"the spec is larger than the limit of {limits.SIZE:,} bytes"
    problems.stop(Place(file, 1, item=Item(None, Span(1))), "over-limit", message, _SHORTEN)


@dataclass(slots=True)
class _Open:
    """A list or a mapping whose end has not been read."""

    item: Item
    path: str
    anchor: str | None
    key: Item | None = None


class _Tree:
    """Is told of each scalar, and of the start and the end of each collection."""

    def __init__(self, start: Place, problems: Problems) -> None:
        self.anchors: dict[str, Item] = {}
        self._start = start
        self._problems = problems
        self._open: list[_Open] = []
        self._root = Item(None, Span(start.line))
        self._values = self._size = 0

    def root(self) -> Place:
        return replace(self._start, line=self._root.span.line, item=self._root)

    def stop(self, span: Span, code: Code, message: str, hint: str) -> None:
        self._problems.stop(self._here(span), code, message, hint)

    def scalar(self, item: Item, anchor: str | None = None) -> None:
        text = item.value if isinstance(item.value, str) else ""
        self._count(item.span, len(text))
        if _SURROGATE.search(text):
            self.stop(
                item.span, "bad-syntax", "the text has half of a surrogate pair", "remove it."
            )
        self._attach(item, anchor)

    def begin(self, item: Item, anchor: str | None = None) -> None:
        self._count(item.span, 0)
        if len(self._open) == limits.DEPTH:
            message = f"lists and mappings are nested deeper than the limit of {limits.DEPTH}"
            self.stop(item.span, "over-limit", message, "flatten the spec.")
        self._open.append(_Open(item, self._here(item.span).path, anchor))

    def end(self) -> None:
        done = self._open.pop()
        held = done.item.value
        if isinstance(held, dict) and "<<" in held:  # YAML's way to take another mapping's keys
            bases = held["<<"].value if isinstance(held["<<"].value, list) else [held["<<"]]
            if all(isinstance(base.value, dict) for base in bases):
                del held["<<"]
                for base in bases:
                    held.update({key: one for key, one in base.value.items() if key not in held})
        self._attach(done.item, done.anchor)

    def feed(self, item: Item) -> None:
        """Add a copy of an anchored item or of Python data, counting every part of it."""
        held = item.value
        if not isinstance(held, Mapping | list | tuple):
            return self.scalar(item)
        self.begin(Item({} if isinstance(held, Mapping) else [], item.span))
        for key, value in held.items() if isinstance(held, Mapping) else enumerate(held):
            inner = value if isinstance(value, Item) else Item(value)
            if isinstance(held, Mapping):
                self.scalar(Item(key, inner.span))
            self.feed(inner)
        return self.end()

    def _count(self, span: Span, size: int) -> None:
        self._values += 1
        self._size += size
        for used, most, what in (
            (self._values, limits.VALUES, "keys and values"),
            (self._size, limits.SIZE, "characters"),
        ):
            if used > most:
                expanded = ", with its aliases expanded" if self.anchors else ""
                message = f"the spec has more than the limit of {most:,} {what}{expanded}"
                self.stop(span, "over-limit", message, _SHORTEN)

    def _attach(self, item: Item, anchor: str | None) -> None:
        if anchor is not None:
            self.anchors[anchor] = item
        if not self._open:
            self._root = item
            return
        top = self._open[-1]
        if isinstance(top.item.value, list):
            top.item.value.append(item)
        elif top.key is None:
            name = item.value if item.spelling is None else item.spelling
            if not isinstance(name, str):
                message = f"a key must be text, not a `{type(name).__name__}`"
                self.stop(item.span, "bad-syntax", message, _QUOTE)
            top.key = Item(name, item.span)
        else:
            name, span = top.key.value, top.key.span
            if (first := top.item.value.get(name)) is not None:
                message = f"the key `{name}` is written twice"
                hint = f"keep one. The other is on line {first.span.line}."
                self._problems.add(self._here(span), "duplicate-key", message, hint)
            else:
                end = max(span.end, item.span.end) if item.span.line == span.line else span.end
                top.item.value[name] = replace(item, span=replace(span, end=end))
            top.key = None

    def _here(self, span: Span) -> Place:
        path = ""
        if self._open:
            top = self._open[-1]
            key = len(top.item.value) if isinstance(top.item.value, list) else None
            key = top.key.value if top.key else key
            path = top.path if key is None else joined(top.path, key)
        return replace(self._start, line=span.line, path=path, item=Item(None, span))


def _read_json(text: str, tree: _Tree) -> None:
    try:
        json.loads(text, parse_int=float)
    except json.JSONDecodeError as error:
        span = Span(error.lineno, error.colno - 1, error.colno)
        hint = "JSON has double quotes, no comments, and no comma before `}` or `]`."
        tree.stop(span, "bad-syntax", f"the spec is no valid JSON: {error.msg}", hint)
    except RecursionError:
        pass  # the tree refuses the depth, and knows the line
    # `json` gives no positions, so they come from a second pass over the text that it accepted.
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    for token in _JSON_TOKEN.finditer(text):
        line = bisect.bisect_right(starts, token.start())
        span = Span(line, token.start() - starts[line - 1], token.end() - starts[line - 1])
        if token[0] in ("{", "["):
            tree.begin(Item({} if token[0] == "{" else [], span))
        elif token[0] in ("}", "]"):
            tree.end()
        else:
            value = json.loads(token[0], parse_int=int if len(token[0]) < 100 else float)
            tree.scalar(Item(value, span))


def _read_yaml(text: str, tree: _Tree) -> None:
    # Only the parser's events are used, so no tag makes an object and no alias goes uncounted.
    documents = 0
    try:
        for event in yaml.parse(text, Loader=yaml.CBaseLoader):
            documents += isinstance(event, yaml.DocumentStartEvent)
            if documents > 1:
                message = "the spec has a second YAML document"
                tree.stop(_span_of(event), "bad-syntax", message, "keep one, and remove `---`.")
            _take(event, tree)
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        began: Any = error.context_mark
        context = f" ({error.context} on line {began.line + 1})" if began else ""
        message = f"the spec is no valid YAML: {error.problem}{context}"
        span = Span(mark.line + 1, mark.column, mark.column + 1)
        hint = f"indent with spaces, and {_QUOTE}"
        if odd := _ODD_SPACE.search(text):
            line = text.count("\n", 0, odd.start()) + 1
            hint = f"line {line} has a no-break space where YAML needs a plain one; replace it."
        tree.stop(span, "bad-syntax", message, hint)
    except (yaml.reader.ReaderError, UnicodeEncodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        assert found is not None
        span = Span(text.count("\n", 0, found.start()) + 1)
        message = f"the spec has the character {found[0]!r}, which YAML does not allow"
        tree.stop(span, "bad-syntax", message, "remove it, and save the file as UTF-8.")


def _take(event: Any, tree: _Tree) -> None:
    span = _span_of(event)
    if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
        message = f"the spec has the YAML tag `{event.tag}`, but is plain data"
        tree.stop(
            span, "bad-syntax", message, "remove the tag, or quote text that starts with `!`."
        )
    if isinstance(event, yaml.ScalarEvent):
        is_text = event.style or event.tag
        item = Item(event.value, span) if is_text else Item(_meant(event.value), span, event.value)
        tree.scalar(item, event.anchor)
    elif isinstance(event, yaml.CollectionStartEvent):
        tree.begin(
            Item({} if isinstance(event, yaml.MappingStartEvent) else [], span), event.anchor
        )
    elif isinstance(event, yaml.CollectionEndEvent):
        tree.end()
    elif isinstance(event, yaml.AliasEvent):
        if event.anchor not in tree.anchors:
            message = f"the alias `*{event.anchor}` names no value that ends before it"
            hint = "define it earlier with `&`, or quote text that starts with `*`."
            tree.stop(span, "bad-syntax", message, hint)
        tree.feed(replace(tree.anchors[str(event.anchor)], span=span))


def _span_of(event: Any) -> Span:
    start, end = event.start_mark, event.end_mark
    return Span(start.line + 1, start.column, end.column if end.line == start.line else 0)


def _meant(spelling: str) -> object:
    """An unquoted scalar as JSON would have it: `no`, `on`, `1:30` and dates are text."""
    if number := _NUMBER.fullmatch(spelling):
        return float(spelling) if number[1] or number[2] else int(spelling)
    return _WORDS.get(spelling.lower(), spelling)
