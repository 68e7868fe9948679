"""The attributes of a construct that its method changes, which a checkpoint keeps."""

from __future__ import annotations

import ast
import collections
import copy
import functools
import inspect
import types
from collections.abc import Iterator, Mapping
from typing import Any

from railgraph.core.libraries import is_users_class
from railgraph.ir.flow.blocks import Flow
from railgraph.ir.flow.conduct import Place, conduct_of
from railgraph.ir.flow.scopes import UNKNOWN, Scope

Path = tuple[Any, ...]
"""The number of a construct in the flow, and the attributes that lead on from it."""

_CONTAINERS = (list, dict, set, collections.deque)
_LAST_RUN = "_last_run"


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
        vars(self._owners[0])[_LAST_RUN] = run_id
        found = {path: self._at(path) for path in self._is_assigned}
        return {
            path: held if self._is_assigned[path] else copy.copy(held)
            for path, held in found.items()
            if held is not UNKNOWN
        }

    def restore(self, values: Mapping[Path, Any], run_id: str) -> None:
        # What another run has added to a container since is not taken from it.
        is_alone = vars(self._owners[0]).get(_LAST_RUN, run_id) == run_id
        for path in values.keys() & self._is_assigned.keys():
            if self._is_assigned[path]:
                setattr(self._at(path[:-1]), path[-1], values[path])
            elif is_alone and type(held := self._at(path)) is type(values[path]):
                held.clear()
                (held.update if isinstance(held, dict | set) else held.extend)(values[path])

    def may_replace(self, mention: ast.expr, scope: Scope) -> bool:
        """Whether the method assigns to this dotted name, or to one that it goes through."""
        while isinstance(mention, ast.Attribute):
            if (id(scope.static(mention.value)), mention.attr) in self._changes:
                return True
            mention = mention.value
        return False

    def _at(self, path: Path) -> Any:
        return functools.reduce(_attribute, path[1:], self._owners[path[0]])

    def _find(self, path: Path, holder: object, seen: set[int]) -> Iterator[tuple[Path, bool]]:
        seen.add(id(holder))
        assigned = {name for owner, name in self._changes if owner == id(holder) and name}
        yield from (((*path, name), True) for name in sorted(assigned))
        for name in dir(holder):
            held = _attribute(holder, name)
            if name in assigned or name.startswith("__") or id(held) in seen:
                continue
            if isinstance(held, _CONTAINERS) and (id(held), "") in self._changes:
                yield (*path, name), False
            elif is_users_class(type(held)) or type(held) is types.SimpleNamespace:
                yield from self._find((*path, name), held, seen)


def _attribute(holder: object, name: str) -> Any:
    found = inspect.getattr_static(holder, name, UNKNOWN)
    if isinstance(found, types.MemberDescriptorType):
        return getattr(holder, name, UNKNOWN)
    return UNKNOWN if isinstance(found, property) else found
