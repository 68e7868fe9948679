"""Finds what an edit would change of a value that is sent back just as its editor shows it.

The editor has text. Raw bytes, a date in a plain `dict` and a validator that converts do not come
through that unharmed, and whoever edits another part of the value would not notice.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from railgraph.core.codec import readable
from railgraph.core.contracts import MismatchError
from railgraph.core.errors import reason_of
from railgraph.core.showing import one_line
from railgraph.engine.forks.bodies import contract_of
from railgraph.engine.plans import Plan
from railgraph.inspector.requests import Typed
from railgraph.inspector.showing import text_of
from railgraph.runs import catalog, copies
from railgraph.runs.database import Database
from railgraph.runs.history import Step
from railgraph.runs.records import PENDING


def of_question(db: Database, plan: Plan, run_id: str, question: str) -> str:
    """A warning, if there is cause for one. Only the edit of a review is checked."""
    entry = catalog.entries_of(db, run_id, [PENDING]).get(PENDING)
    both = zip(plan.codec.loads(entry.data), readable(entry.data), strict=True) if entry else ()
    for (asked, editor), (shown, _) in both:
        if asked.id == question and asked.kind == "review" and editor:
            return _warning(asked.value, shown["value"], plan.editors[editor])
    return ""


def of_step(db: Database, plan: Plan, run_id: str, step: Step) -> str:
    """The same for the output of a node or a part, to which a fork gives a value."""
    if step.kind == "tool" or step.status != "ok" or plan.program.machine is not None:
        return ""
    entry = catalog.entries_of(db, run_id, [step.id]).get(step.id)
    data = copies.read(db, run_id, [step.id])[-1].text("output") or (entry and entry.data)
    if not data or (contract := contract_of(plan.program, step)) is None:
        return ""
    return _warning(plan.codec.loads(data), readable(data), contract.edit)


def _warning(stored: object, shown: object, edit: Callable[[Any], object]) -> str:
    text, is_json = text_of(shown)
    try:
        taken = edit(Typed(text=text, is_json=is_json).read())
    except Exception as error:  # a validator may raise anything
        problem = error if isinstance(error, MismatchError) else reason_of(error)
        return f"The value does not fit as it is shown here: {one_line(str(problem))}"
    if (change := _first_change(stored, taken, "")) is None:
        return ""
    place, *values = change
    old, new = (one_line(repr(one), 80) for one in values)
    old = "something else" if old == new else old  # a secret, which is not shown
    subject = f"`{one_line(place[1:])}`" if place else "the value"
    return f"An edit also changes what you leave alone: {subject} is {old}, and would become {new}."


def _first_change(old: object, new: object, place: str) -> tuple[str, object, object] | None:
    with contextlib.suppress(Exception):  # an array's `==` has no truth value
        if old == new or (old != old and new != new):  # NaN is like NaN
            return None
    ours, theirs = _parts(old), _parts(new)
    if type(old) is not type(new) or not ours or ours.keys() != theirs.keys():
        return place, old, new
    changes = (_first_change(ours[key], theirs[key], f"{place}.{key}") for key in ours)
    return next(filter(None, changes), None)


def _parts(value: object) -> Mapping[Any, object]:
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
