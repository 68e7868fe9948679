"""Checks, on the values themselves, what the plan of a parallel loop had to take on trust."""

from __future__ import annotations

import collections
import contextlib
import copy
import datetime
import decimal
import fractions
import inspect
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import Any

from railgraph.core.libraries import is_users_class
from railgraph.core.values import isolated, within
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


def items_at_once(
    machine: Machine, loop: Loop, plan: Parallel, resources: Iterable[Any]
) -> list[Any]:
    """The items that can be run in parallel. The loop takes any others one at a time."""
    if is_any(loop.body.scope.static(getattr(loop.over, "func", loop.over)), *PAIRINGS):
        machine.set(loop.iterator, iter(list(machine.get(loop.iterator))))  # nothing else has it
    items: list[Any] = []
    with contextlib.suppress(ValueError):  # of a strict `zip`, which the loop itself then meets
        items.extend(_twin(machine.get(loop.iterator)) or ())
    return items if _is_safe(machine, plan, items, resources) else []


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


def _is_safe(
    machine: Machine, plan: Parallel, items: Sequence[Any], resources: Iterable[Any]
) -> bool:
    shared = [machine.get(one) for one in plan.shared - plan.gathered]
    if not all(isinstance(machine.get(one), _UNCHANGING + _NUMBERS) for one in plan.summed):
        return False
    counts = collections.Counter(id(held) for item in items for held in within([item]))
    common = [
        *within([*shared, *plan.passed]),
        *(one for one in within(items) if counts[id(one)] > 1),
    ]
    if any(isinstance(one, _CHANGED_BY_READING) for one in common):
        return False
    if _keeps_state(common, plan.methods, is_read=True):
        return False
    if _keeps_state(within(resources), plan.methods, is_read=False):
        return False
    changed = {
        id(held) for held in within(map(machine.get, plan.nested)) if type(held) is not tuple
    }
    return changed.isdisjoint({*plan.outside, *counts, *map(id, common)})


def _keeps_state(objects: Iterable[Any], methods: Set[str], *, is_read: bool) -> bool:
    """Whether these methods change an object in a way that shows. One stands for its class."""
    for cls, held in {type(held): held for held in objects if is_users_class(type(held))}.items():
        found = (name for name in methods if inspect.isfunction(getattr(cls, name, None)))
        conducts = [conduct_of(getattr(held, name)) for name in found]
        changes = {place for conduct in conducts for place in conduct.changes}
        if any(changes & conduct.depends_on for conduct in conducts):
            return True
        if is_read and changes and {id(one) for one in within([held])} & {p[0] for p in changes}:
            return True
    return False
