"""The endpoints that a router knows, and the index that finds them."""

from __future__ import annotations

import copy
import functools
import json
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from railgraph.router.bindings import digest
from railgraph.router.documents import document_of
from railgraph.router.sources import CALL, Listing, Operation
from railgraph.search.embedding import EmbedderLike
from railgraph.search.index import Hit, Index
from railgraph.tools.declaring import ToolEffect
from railgraph.tools.specs import ToolSpec

Key: TypeAlias = tuple[str, str]


@dataclass(frozen=True)
class Endpoint:
    """One thing that a router can call. A function or a plain tool has the one endpoint `call`."""

    tool: str
    endpoint: str
    effect: ToolEffect
    description: str = field(repr=False)
    _parameters: dict[str, Any] = field(repr=False, compare=False)

    @property
    def parameters(self) -> dict[str, Any]:
        """A copy of the JSON Schema of its arguments."""
        return copy.deepcopy(self._parameters)


@dataclass(frozen=True, eq=False)
class Entry:
    """`generation` counts how often the tool's name has been given to another invoker."""

    tool: str
    operation: Operation
    generation: int

    @property
    def spec(self) -> ToolSpec:
        return self.operation.spec

    @property
    def endpoint(self) -> str:
        return self.spec.name

    @property
    def key(self) -> Key:
        return self.tool, self.spec.name

    @property
    def effect(self) -> ToolEffect:
        return self.spec.effect or "write"

    @property
    def names(self) -> set[str]:
        """The queries that name it exactly, or repeat its description."""
        own = [self.tool] if self.endpoint == CALL else [self.endpoint, ".".join(self.key)]
        own += [text := _folded(self.spec.description), text.partition(". ")[0]]
        return {_folded(name) for name in (*own, *self.operation.aliases)} - {""}

    @functools.cached_property
    def fingerprint(self) -> str:
        schemas = [self.spec.parameters, self.operation.output(), self.effect, self.spec.idempotent]
        invoker = f"{self.operation.binding} {self.generation}"
        return f"{digest(json.dumps(schemas, sort_keys=True, default=str))}-{digest(invoker)}"

    def __str__(self) -> str:
        return shown(self.key)


def shown(key: Key) -> str:
    return f"`{key[0]}`" if key[1] == CALL else f"`{key[1]}` of `{key[0]}`"


def change_since(fingerprint: str, entry: Entry | None) -> str | None:
    """How an endpoint differs from the one that had this fingerprint."""
    if entry is None:
        return "it is no longer registered"
    if entry.fingerprint == fingerprint:
        return None
    is_same_schema = entry.fingerprint.partition("-")[0] == fingerprint.partition("-")[0]
    return f"its {'invoker' if is_same_schema else 'schema or effect'} has changed"


@dataclass(slots=True)
class _Tool:
    origin: object
    listing: Listing
    entries: dict[str, Entry]


class Registry:
    def __init__(self, embedder: EmbedderLike | None) -> None:
        self.version = 0
        self._index = Index[Key](embedder)
        self._tools: dict[str, _Tool] = {}
        self._named: dict[str, dict[Key, None]] = {}
        self._generations = Counter[str]()
        self._lock = threading.RLock()

    def put(
        self, tool: str, listing: Listing, origin: object, effects: Mapping[str, ToolEffect]
    ) -> None:
        """Add a tool, or replace the one of this name. `origin` is what it was made from."""
        with self._lock:
            old = self._tools.get(tool)
            is_new = old is not None and not (old.origin is origin or old.origin == origin)
            self._generations[tool] += is_new
            entries = [
                Entry(tool, _labelled(one, effects), self._generations[tool])
                for one in listing.operations
            ]
            documents = [
                document_of(
                    *one.key,
                    one.spec.description,
                    one.spec.parameters,
                    (*one.operation.aliases, *one.operation.tags),
                )
                for one in entries
            ]
            self._unlist(old)
            self._tools[tool] = _Tool(origin, listing, {one.endpoint: one for one in entries})
            for entry, document in zip(entries, documents, strict=True):
                self._index.put(entry.key, document)
                for name in entry.names:
                    self._named.setdefault(name, {})[entry.key] = None
        if old is not None and is_new:
            old.listing.close()

    def update(
        self, tool: str, listing: Listing, origin: object, effects: Mapping[str, ToolEffect]
    ) -> None:
        """Take a source's new list, unless its name has passed to another source."""
        with self._lock:
            if (old := self._tools.get(tool)) is not None and old.origin is origin:
                self.put(tool, replace(listing, close=old.listing.close), origin, effects)

    def remove(self, tool: str) -> bool:
        with self._lock:
            if (old := self._tools.pop(tool, None)) is None:
                return False
            self._generations[tool] += 1
            self._unlist(old)
        old.listing.close()
        return True

    def _unlist(self, old: _Tool | None) -> None:
        self.version += 1
        for entry in old.entries.values() if old else ():
            self._index.remove(entry.key)
            for name in entry.names:
                del self._named[name][entry.key]

    @property
    def listings(self) -> dict[str, Listing]:
        with self._lock:
            return {name: tool.listing for name, tool in self._tools.items()}

    def entries(self, tool: str | None = None) -> list[Entry]:
        with self._lock:
            tools = self._tools.values() if tool is None else [self._tools.get(tool)]
            return [entry for one in tools if one for entry in one.entries.values()]

    def origin(self, tool: str) -> object:
        return known.origin if (known := self._tools.get(tool)) else None

    def get(self, key: Key) -> Entry | None:
        tool = self._tools.get(key[0])
        return tool.entries.get(key[1]) if tool else None

    def named(self, text: str) -> list[Entry]:
        """The endpoints that have this very name, path or summary."""
        with self._lock:
            return [*filter(None, map(self.get, self._named.get(_folded(text), ())))]

    def search(
        self, query: str, k: int, among: Callable[[Entry], bool] | None = None
    ) -> list[tuple[Entry, Hit[Key]]]:
        def admits(key: Key) -> bool:
            return (entry := self.get(key)) is not None and (among is None or among(entry))

        def found() -> list[tuple[Entry, Hit[Key]]]:
            hits = self._index.search(query, k, among and admits)
            return [(entry, hit) for hit in hits if (entry := self.get(hit.key))]

        # A tool that is being replaced must not lose to a worse one. But an embedder may be slow,
        # so the lock is held only for a second search, if something changed during the first.
        with self._lock:
            version = self.version
        result = found()
        with self._lock:
            return result if version == self.version else found()


def _labelled(operation: Operation, effects: Mapping[str, ToolEffect]) -> Operation:
    if (effect := effects.get(operation.spec.name)) is None:
        return operation
    return replace(operation, spec=replace(operation.spec, effect=effect))


def _folded(name: str) -> str:
    return " ".join(name.casefold().split()).removesuffix(".")
