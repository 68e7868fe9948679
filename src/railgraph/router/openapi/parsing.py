"""Turns the bytes of a JSON or YAML document into plain JSON values."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

import yaml

from railgraph.core.errors import ConfigError
from railgraph.router.openapi.values import METHODS, as_list, as_node, as_number

_DEEPEST = 200
_MOST_REPEATED = 1_000_000
_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}


def parse(data: bytes, name: str) -> Any:
    try:
        try:
            return json.loads(data, parse_constant=str, object_pairs_hook=_mapping)
        except ValueError:
            if name.lower().endswith(".json"):
                raise
        return _from_yaml(data)
    except json.JSONDecodeError as error:
        found = repr(error.doc[error.pos]) if error.pos < len(error.doc) else "its end"
        raise ConfigError(f"{name} cannot be read as JSON: {error}, at {found}") from None
    except RecursionError:
        raise ConfigError(f"{name} is nested too deeply") from None
    except (ValueError, yaml.YAMLError) as error:
        problem = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise ConfigError(f"{name} cannot be read as JSON or YAML: {problem}") from None


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a key that is given twice the last counts, as in other readers, unless it loses a call."""
    kept = dict(pairs)
    for key, value in pairs if len(kept) < len(pairs) else ():
        is_call = key.startswith("/") or key in METHODS
        if is_call and value != kept[key] and as_node(value).keys() & {"responses", *METHODS}:
            raise ValueError(f"it has the key `{key}` twice, so an operation would be lost")
    return kept


@dataclass(slots=True)
class _Open:
    """A list or a mapping that has not ended yet. `size` counts aliases as what they stand for."""

    anchor: str | None = None
    is_mapping: bool = False
    items: list[Any] = field(default_factory=list)
    size: int = 1

    def closed(self) -> Any:
        if not self.is_mapping:
            return self.items
        own = _mapping([*zip(map(str, self.items[::2]), self.items[1::2], strict=True)])
        for merged in as_list(own.pop("<<", None)):
            own |= {key: value for key, value in as_node(merged).items() if key not in own}
        return own


def _from_yaml(data: bytes) -> Any:
    # PyYAML's loaders follow YAML 1.1, where `no` is false and `12:30` is 750, and the quick one
    # overflows the C stack on deep nesting. Its events have neither fault.
    stack, repeated = [_Open()], 0
    anchors: dict[str | None, tuple[Any, int]] = {}
    for event in yaml.parse(data, Loader=yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            is_key = stack[-1].is_mapping and len(stack[-1].items) % 2 == 0
            is_text = is_key or event.style or event.tag == "tag:yaml.org,2002:str"
            value, size = anchors[event.anchor] = event.value if is_text else _plain(event.value), 1
        elif isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Open(event.anchor, isinstance(event, yaml.MappingStartEvent)))
            if len(stack) > _DEEPEST:
                raise ValueError(f"it is nested more than {_DEEPEST} deep")
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            ended = stack.pop()
            value, size = anchors[ended.anchor] = ended.closed(), ended.size
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError(f"the alias *{event.anchor} is undefined or inside its own anchor")
            value, size = anchors[event.anchor]
            if (repeated := repeated + size) > _MOST_REPEATED:
                raise ValueError(f"its aliases repeat over {_MOST_REPEATED:,} values; use `$ref`")
        else:
            continue
        stack[-1].items.append(value)
        stack[-1].size += size
    documents = [one for one in stack[0].items if one is not None]
    if len(documents) > 1:
        raise ValueError(f"it holds {len(documents)} documents; give each a file of its own")
    return documents[0] if documents else None


def _plain(text: str) -> Any:
    number = as_number(text)
    return _WORDS.get(text, text) if number is None else number
