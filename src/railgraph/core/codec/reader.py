"""Builds a value from what the writer made of it."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from railgraph.core.codec.classes import Entry
from railgraph.core.codec.errors import RefusedError, UnreadableError
from railgraph.core.codec.layouts import Layout, outline
from railgraph.core.codec.writer import NUMBER, TAG, Rules

_NESTED = (list, dict)


@contextlib.contextmanager
def parsed(text: str) -> Iterator[tuple[list[Entry], Any]]:
    """The table of classes and the value. Whatever then goes wrong is an `UnreadableError`."""
    try:
        root = json.loads(text)
        is_typed = type(root) is dict and root.get(TAG) == "typed"
        yield (root["classes"], root["value"]) if is_typed else ([], root)
    except RefusedError as error:
        raise UnreadableError(f"the stored value needs {error.what}") from None
    except Exception as error:
        raise UnreadableError(f"the stored value is malformed: {error!r}") from error


def number_of(node: Any) -> Any:
    """Takes from a node the number by which others refer to it."""
    if type(node) is dict:
        return node.pop(NUMBER, None)
    is_numbered = node and type(node[0]) is dict and node[0].get(TAG) == "id"
    return node.pop(0)["n"] if is_numbered else None


class Reader:
    def __init__(self, rules: Rules, table: list[Entry]) -> None:
        self._rules, self._table = rules, table
        self._layouts: dict[tuple[str, int | None], tuple[type, Layout]] = {}
        self._shared: dict[int, Any] = {}
        self._unfinished: set[int] = set()
        self._cycles = 0
        self._refills: list[tuple[Any, Any, list[Any]]] = []

    def document(self, root: Any) -> Any:
        [value] = self._within([root])
        for fill, held, items in self._refills:
            fill(held, items)
        return value

    def _within(self, node: Any) -> Any:
        """Replaces in place what a list or a dict holds."""
        for key, one in enumerate(node) if type(node) is list else dict.items(node):
            if type(one) in _NESTED:
                number = number_of(one)
                if type(one) is dict and TAG in one:
                    node[key] = self._tagged(one, number)
                else:
                    if number is not None:
                        self._shared[number] = one
                    self._within(one)
        return node

    def _tagged(self, node: dict[str, Any], number: int | None) -> Any:
        tag = node[TAG]
        args = self._within(node["a"]) if "a" in node else ()
        if (found := self._layouts.get(key := (tag, node.get("c")))) is None:
            if tag in ("ref", "known", "kept", "class"):
                return self._existing(node)
            found = self._layouts[key] = self._layout(*key)
        cls, layout = found
        made = layout.form.make(cls, *args)
        if number is not None:
            self._shared[number] = made
            self._unfinished.add(number)
        if "d" in node:
            layout.restore(made, self._within(node["d"]))
        if fill := layout.form.fill:
            cycles = self._cycles
            items = self._within(node["v"]) if "v" in node else []
            if cycles == self._cycles or not isinstance(made, set | dict):
                fill(made, items)
            else:  # a key's hash may depend on attributes that it does not have yet
                self._refills.append((fill, made, items))
                with contextlib.suppress(Exception):
                    fill(made, items)
        if number is not None:
            self._unfinished.discard(number)
        return made

    def _existing(self, node: dict[str, Any]) -> Any:
        if node[TAG] == "ref":
            self._cycles += node["n"] in self._unfinished
            return self._shared[node["n"]]
        if node[TAG] != "known":
            return self._find(self._table[node["c"]] if node[TAG] == "class" else node)
        if node["name"] not in self._rules.classes.known:
            raise RefusedError(f"`{node['name']}`, which the pipeline no longer has")
        return self._rules.classes.known[node["name"]]

    def _find(self, entry: Entry) -> Any:
        if "kept" not in entry:
            return self._rules.classes.find(entry)
        if entry["kept"] not in (kept := self._rules.kept or {}):
            raise RefusedError(f"a `{entry['name']}` that was kept only in memory")
        return kept[entry["kept"]]

    def _layout(self, tag: str, place: int | None) -> tuple[type, Layout]:
        layouts = self._rules.classes.layouts
        form = layouts.tags[tag]
        if place is None:
            return form.cls, Layout(form)
        cls = self._find(entry := self._table[place])
        layout = layouts.of(cls)
        then, now = ([*e.get("fields", ()), *e.get("hidden", ())] for e in (entry, outline(cls)))
        if layout.form.tag != tag:
            raise RefusedError(f"`{cls.__name__}`, which is now another kind of class")
        if then != now if issubclass(cls, tuple) else {*then} != {*now}:
            change = f"were ({', '.join(then)}) and are now ({', '.join(now)})"
            raise RefusedError(f"`{cls.__name__}`, whose fields {change}")
        return cls, layout
