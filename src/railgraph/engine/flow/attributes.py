"""The attributes of a construct that its method changes, which a checkpoint keeps."""

from __future__ import annotations

import ast
import collections
import copy
import functools
import inspect
import random
import types
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from railgraph.core.libraries import is_users_class
from railgraph.ir.flow.blocks import Flow
from railgraph.ir.flow.conduct import WHOLE, Place, conduct_of
from railgraph.ir.flow.scopes import UNKNOWN, Scope

Path = tuple[Any, ...]
"""The number of a construct in the flow, and the attributes that lead on from it."""

_CONTAINERS = (list, dict, set, collections.deque)
_USED_UP = (Iterator, random.Random)

_last_runs: dict[int, str] = {}
"""By the `id` of a construct, which need not be hashable."""


class Attributes:
    def __init__(self, flow: Flow) -> None:
        self._owners = flow.owners
        self._changes: set[Place] = set().union(*(conduct_of(f).changes for f in flow.functions))
        self._is_assigned: dict[Path, bool] = {}
        """Otherwise it is a container that is changed in place."""
        seen: set[int] = set()
        for number, owner in enumerate(flow.owners):
            self._is_assigned |= self._find((number,), owner, seen)

    def values(self, run_id: str) -> dict[Path, Any]:
        if (key := id(self._owners[0])) not in _last_runs:
            weakref.finalize(self._owners[0], _last_runs.pop, key, None)
        _last_runs[key] = run_id
        found = {path: self._at(path) for path in self._is_assigned}
        return {
            path: held if self._is_assigned[path] else copy.copy(held)
            for path, held in found.items()
            if held is not UNKNOWN
        }

    def restore(self, values: Mapping[Path, Any], run_id: str) -> None:
        # What another run has added to a container since is not taken from it.
        is_alone = _last_runs.get(id(self._owners[0]), run_id) == run_id
        for path in values.keys() & self._is_assigned.keys():
            if self._is_assigned[path]:
                setattr(self._at(path[:-1]), path[-1], values[path])
            elif is_alone and type(held := self._at(path)) is type(values[path]):
                held.clear()
                (held.update if isinstance(held, dict | set) else held.extend)(values[path])

    def changes(self, held: object) -> bool:
        return (id(held), WHOLE) in self._changes

    def may_replace(self, mention: ast.expr, scope: Scope) -> bool:
        """Whether this dotted name may mean another object when the run is resumed."""
        while isinstance(mention, ast.Attribute):
            owner, held = scope.static(mention.value), scope.static(mention)
            if _is_cached(owner, mention.attr) or (id(owner), mention.attr) in self._changes:
                return True
            if isinstance(held, _USED_UP) and self.changes(held):
                return True
            mention = mention.value
        return False

    def _at(self, path: Path) -> Any:
        return functools.reduce(_attribute, path[1:], self._owners[path[0]])

    def _find(self, path: Path, holder: object, seen: set[int]) -> Iterator[tuple[Path, bool]]:
        seen.add(id(holder))
        assigned = {n for owner, n in self._changes if owner == id(holder) and n.isidentifier()}
        yield from (((*path, name), True) for name in sorted(assigned))
        for name in dir(holder):
            held = _attribute(holder, name)
            if name in assigned or name.startswith("__") or id(held) in seen:
                continue
            if _is_cached(holder, name):
                if self.changes(inspect.getattr_static(holder, name)):
                    yield (*path, name), True
            elif isinstance(held, (*_CONTAINERS, *_USED_UP)) and self.changes(held):
                yield (*path, name), isinstance(held, _USED_UP)
            elif is_users_class(type(held)) or type(held) is types.SimpleNamespace:
                yield from self._find((*path, name), held, seen)


def _is_cached(holder: object, name: str) -> bool:
    return isinstance(getattr(type(holder), name, None), functools.cached_property)


def _attribute(holder: object, name: str) -> Any:
    found = inspect.getattr_static(holder, name, UNKNOWN)
    if isinstance(found, types.MemberDescriptorType):
        return getattr(holder, name, UNKNOWN)
    return UNKNOWN if isinstance(found, property | functools.cached_property) else found
