"""What is known of a flow's variables at one place, and where several ways meet."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from railgraph.core.hints import Hint
from railgraph.ir.flow import narrowing
from railgraph.ir.flow.narrowing import either


@dataclass(frozen=True, slots=True)
class Known:
    """`origin` is the node or the input whose very value this is."""

    hint: Hint = Any
    origin: str = ""
    may_be_unset: bool = False
    set_if: frozenset[tuple[str, bool]] = frozenset()
    """Outcomes of tests, any of which shows that it is set after all."""


State = dict[str, Known]
"""By variable, and by `variable.field` where a test has narrowed one. An unset one is absent.

The outcome of a test is there too, under `?variables.text`, until one of those is set again.
"""

TRUE, FALSE = (narrowing.type_of_constant(value) for value in (True, False))


def joined(states: Iterable[State | None]) -> State | None:
    """What holds after any of these. `None` stands for a place that cannot be reached."""
    given = [state for state in states if state is not None]
    if len(given) < 2:
        return dict(given[0]) if given else None
    found = {}
    for key in dict.fromkeys(key for state in given for key in state):
        held = [state[key] for state in given if key in state]
        is_partial = len(held) < len(given)
        if not is_partial and held.count(held[0]) == len(held):
            found[key] = held[0]
        elif not is_partial or "." not in key:
            origin = held[0].origin if len({one.origin for one in held}) == 1 else ""
            unset = is_partial or any(one.may_be_unset for one in held)
            set_if = _set_if(key, given) if unset else frozenset()
            found[key] = Known(either(one.hint for one in held), origin, unset, set_if)
    return found


def _set_if(variable: str, states: list[State]) -> frozenset[tuple[str, bool]]:
    """The outcomes that cannot go with any of the states in which the variable may be unset."""
    found = []
    for state in states:
        known = state.get(variable, Known(may_be_unset=True))
        if known.may_be_unset:
            tests = {key: held.hint for key, held in state.items() if key[0] == "?"}
            ruled_out = {
                (key, hint == FALSE) for key, hint in tests.items() if hint in (TRUE, FALSE)
            }
            found.append(known.set_if | ruled_out)
    return frozenset.intersection(*found)


def drop(variable: str, state: State) -> None:
    """Forget all that depends on the variable's value."""
    for key, held in list(state.items()):
        if variable in _about(key):
            del state[key]
        elif held.set_if:
            kept = (one for one in held.set_if if variable not in _about(one[0]))
            state[key] = replace(held, set_if=frozenset(kept))


def note(test: str, holds: bool, state: State) -> None:
    state[test] = Known(TRUE if holds else FALSE)
    for variable, known in state.items():
        if (test, holds) in known.set_if:
            state[variable] = replace(known, may_be_unset=False, set_if=frozenset())


def _about(key: str) -> list[str]:
    """The variables that an entry of a state is about."""
    return key.partition(".")[0].removeprefix("?").split(",")
