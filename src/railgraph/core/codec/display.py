"""Shows a stored value as plain JSON, with none of its classes at hand."""

from __future__ import annotations

import contextlib
import json
from typing import Any

from railgraph.core.codec.classes import Entry
from railgraph.core.codec.forms import ARRAY, STANDARD
from railgraph.core.codec.reader import number_of, parsed
from railgraph.core.codec.writer import TAG
from railgraph.core.values import jsonable

_FORMS = {form.tag: form for form in STANDARD if form.is_atom or form.cls is bytearray}
_MAPPINGS = ("dict", "Counter", "OrderedDict", "defaultdict")
_LONGEST = 14_000  # in bits; Python refuses to print a number of more than 4,300 digits


def readable(text: str) -> Any:
    """Records become objects, enums their values, and a value within itself `<cycle>`."""
    with parsed(text) as (table, root):
        return _Display(table).show(root)


class _Display:
    def __init__(self, table: list[Entry]) -> None:
        self._table = table
        self._shared: dict[int, Any] = {}

    def show(self, node: Any) -> Any:
        if type(node) not in (list, dict):
            return node
        number = number_of(node)
        self._shared[number] = "<cycle>"
        if type(node) is list:
            shown = [*map(self.show, node)]
        else:
            shown = self._tagged(node) if TAG in node else self._values(node)
        self._shared[number] = shown
        return shown

    def _values(self, node: dict[str, Any]) -> Any:
        return dict(zip(node, map(self.show, node.values()), strict=True))

    def _tagged(self, node: dict[str, Any]) -> Any:
        tag, entry = node[TAG], self._table[node["c"]] if "c" in node else {}
        if tag in _FORMS and tag != "enum":
            with contextlib.suppress(Exception):  # such as a time zone of the user's own class
                shown = _plain(_atom(node))
                self._values(node.get("d", {}))
                return shown
        args = [*map(self.show, node.get("a", ()))]
        fields = self._values(node.get("d", {}))
        items = [*map(self.show, node.get("v", ()))]
        match tag:
            case "ref":
                return self._shared.get(node["n"], "<cycle>")
            case "known" | "kept" | "class":
                return f"<{(entry or node).get('name', 'type')}>"
            case "enum":
                return args[1]
            case "model" if entry.get("root"):
                return fields.get("root")
            case "model" | "object" if "fields" in entry:
                extra = items[1] if items and isinstance(items[1], dict) else {}
                return {name: fields[name] for name in entry["fields"] if name in fields} | extra
            case "object" | "namespace":
                return fields["_url"] if [*fields] == ["_url"] else fields
            case "exception" | "invalid":
                return ", ".join(map(str, args if tag == "exception" else args[4::5]))
            case "array":
                with contextlib.suppress(Exception):
                    return _plain(ARRAY.make(object, *args).tolist())
                return f"<array of {args[0]}>"
            case "list" | "set" | "deque":
                return items
            case _ if tag in _MAPPINGS:
                return dict(zip(map(_key, items[::2]), items[1::2], strict=True))
        return args[0] if tag in _FORMS else args + items


def _atom(node: Any) -> Any:
    if type(node) is not dict:
        return node
    form = _FORMS[node[TAG]]
    return form.make(form.cls, *map(_atom, node.get("a", ())))


def _plain(value: Any) -> Any:
    if isinstance(value, int):
        return value if value.bit_length() < _LONGEST else hex(value)
    if isinstance(value, float):
        return value if value - value == 0 else json.dumps(value)
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, range) and len(value[:100_001]) > 100_000:
        return str(value)
    return [*map(_plain, value)] if isinstance(value, list) else jsonable(value)


def _key(shown: Any) -> str:
    if isinstance(shown, list):
        return ",".join(map(_key, shown))
    return json.dumps(shown) if isinstance(shown, bool) else str(shown)
