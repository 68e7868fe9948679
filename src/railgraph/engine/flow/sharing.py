"""Checks, on the values themselves, what the plan of a parallel loop had to take on trust."""

from __future__ import annotations

import collections
import contextlib
import copy
import datetime
import decimal
import fractions
import inspect
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from railgraph.core.libraries import is_users_class
from railgraph.core.values import isolated
from railgraph.engine.flow.machine import Machine
from railgraph.ir.flow.blocks import Loop, Parallel
from railgraph.ir.flow.conduct import conduct_of
from railgraph.ir.flow.effects import PAIRINGS
from railgraph.ir.flow.scopes import Variable, is_any

_SAMPLES: list[Any] = [[], (), "", "é", b"", range(1), set(), {}, {}.values(), {}.items()]
_SAMPLES += [collections.deque(), collections.OrderedDict()]
_PLAIN = {type(iter(one)) for one in _SAMPLES} | {type(reversed([])), reversed}
_UNCHANGING = (int, float, complex, str, bytes, tuple, frozenset, type(None))
_NUMBERS = (decimal.Decimal, fractions.Fraction, datetime.timedelta)
_CHANGED_BY_READING = (Iterator, collections.defaultdict)


def items_at_once(machine: Machine, loop: Loop, plan: Parallel) -> list[Any]:
    """The items that can be run in parallel. The loop takes any others one at a time."""
    if is_any(loop.body.scope.static(getattr(loop.over, "func", loop.over)), *PAIRINGS):
        machine.set(loop.iterator, iter(list(machine.get(loop.iterator))))  # nothing else has it
    items: list[Any] = []
    with contextlib.suppress(ValueError):  # of a strict `zip`, which the loop itself then meets
        items.extend(_twin(machine.get(loop.iterator)) or ())
    return items if _is_safe(machine, plan, items) else []


def copies_of(machine: Machine, variables: Iterable[Variable]) -> dict[Variable, Any]:
    copies = {variable: isolated(machine.get(variable)) for variable in sorted(variables)}
    return {name: held for name, held in copies.items() if is_equal(held, machine.get(name))}


def is_equal(one: object, other: object) -> bool:
    try:
        return one is other or bool(one == other)
    except (TypeError, ValueError):  # an array
        return False


def _twin(iterator: Any) -> Iterator[Any] | None:
    """An iterator with the same items, if one can be had without taking them."""
    if type(iterator) in _PLAIN:
        return copy.copy(iterator)  # type: ignore[no-any-return]
    if type(iterator) not in (enumerate, zip):
        return None
    kind, given = iterator.__reduce__()[:2]
    sources = [one for one in given if isinstance(one, Iterator)]
    twins = [_twin(one) for one in sources]
    if None in twins or len(set(map(id, sources))) < len(sources):
        return None
    return kind(*twins, *given[len(sources) :])  # type: ignore[no-any-return]


def _is_safe(machine: Machine, plan: Parallel, items: Sequence[Any]) -> bool:
    shared = [machine.get(one) for one in plan.shared]
    if any(isinstance(one, _CHANGED_BY_READING) for one in shared):
        return False
    if not all(isinstance(machine.get(one), _UNCHANGING + _NUMBERS) for one in plan.summed):
        return False
    if any(_changes_itself(one, plan.methods) for one in (*shared, *plan.passed)):
        return False
    changed = _within(map(machine.get, plan.nested))
    return not changed or changed.isdisjoint({*plan.outside, *_within([*shared, *items])})


def _changes_itself(held: object, methods: Iterable[str]) -> bool:
    if not is_users_class(type(held)):
        return False
    found = (name for name in methods if inspect.isfunction(getattr(type(held), name, None)))
    conducts = [conduct_of(getattr(held, name)) for name in found]
    read = {place for conduct in conducts for place in conduct.depends_on}
    own = _within([held])
    return any(p in read or p[0] in own for conduct in conducts for p in conduct.changes)


def _within(values: Iterable[Any]) -> set[int]:
    """The ids of the containers and records in these values."""
    found: set[int] = set()
    pending = list(values)
    while pending:
        held = pending.pop()
        if isinstance(held, tuple):
            pending += held
        elif id(held) not in found and (parts := _parts(held)) is not None:
            found.add(id(held))
            pending += parts
    return found


def _parts(held: Any) -> Iterable[Any] | None:
    if isinstance(held, dict):
        return held.values()
    if isinstance(held, list | set | collections.deque):
        return held
    return getattr(held, "__dict__", {}).values() if is_users_class(type(held)) else None
