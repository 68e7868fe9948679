"""Whether a value of one type may be given where another is wanted.

Containers are covariant, which is sound here because every node gets its own copy. Where the
answer cannot be known it is yes, and `is_vague` tells the engine to check the value itself.
"""

from __future__ import annotations

import enum
import inspect
import typing
from collections import abc
from typing import Any, Literal, get_args

from typing_extensions import get_protocol_members, is_protocol, is_typeddict

from railgraph.core import hints
from railgraph.core.hints import Hint, Namespace, get_origin

_WIDENS: dict[Any, tuple[type, ...]] = {float: (int,), complex: (int, float)}
_CONTAINERS = ("builtins", "collections", "collections.abc")


def fits(given: Hint, wanted: Hint, names: Namespace | None = None) -> bool:
    return given is wanted or _Comparison(names).fits(given, wanted)


def is_vague(hint: Hint, names: Namespace | None = None) -> bool:
    """Whether the type leaves some part of its values open."""
    return any(
        held is Any or (hints.split(held)[0] in (list, dict, set, tuple) and not get_args(held))
        for held in hints.walk(hint, names)
    )


class _Comparison:
    def __init__(self, names: Namespace | None) -> None:
        self._names = names
        self._assumed: list[tuple[Hint, Hint]] = []

    def fits(self, given: Hint, wanted: Hint) -> bool:
        given, wanted = hints.bare(given), hints.bare(wanted)
        if given in (Any, typing.Never, typing.NoReturn) or wanted in (Any, object):
            return True
        if given == wanted or (given, wanted) in self._assumed:  # the second ends a recursion
            return True
        self._assumed.append((given, wanted))
        try:
            choices = alternatives(wanted)
            return all(any(self._one(g, w) for w in choices) for g in alternatives(given))
        finally:
            self._assumed.pop()

    def _one(self, given: Hint, wanted: Hint) -> bool:
        if given is Any or wanted in (Any, object) or given == wanted:
            return True
        if get_origin(wanted) is Literal:
            return False
        if get_origin(given) is Literal:
            given = type(get_args(given)[0])
        if isinstance(wanted, typing.NewType):
            return isinstance(given, typing.NewType) and self.fits(given.__supertype__, wanted)
        have, want = hints.split(given)[0], hints.split(wanted)[0]
        if not isinstance(have, type) or not isinstance(want, type):
            return True
        if is_typeddict(want):
            return self._has_keys(given, wanted)
        if is_protocol(want) and not hints.is_subclass(have, want):
            declared = hints.fields(given, self._names)
            missing = (m for m in get_protocol_members(want) if m not in declared)
            return all(hasattr(have, m) or _may_set(have, m) for m in missing)
        if hints.is_subclass(have, _WIDENS.get(want, ())):
            return True
        return hints.is_subclass(have, want) and self._arguments(given, wanted)

    def _arguments(self, given: Hint, wanted: Hint) -> bool:
        (have, held), (want, asked) = hints.split(given), hints.split(wanted)
        if not asked or want is abc.Callable:
            return True
        if want is tuple:
            if have is not tuple:
                held = tuple(hints.fields(given, self._names).values())
            if asked[-1] is Ellipsis:
                return all(self.fits(h, asked[0]) for h in held if h is not Ellipsis)
            if held and (len(held) != len(asked) or held[-1] is Ellipsis):
                return False
        elif want.__module__ in _CONTAINERS or not hints.is_record(want):
            held = hints.arguments_as(given, want)
        elif have is not want:
            # A subclass has the type's fields, with its own arguments filled in.
            own, theirs = hints.fields(given, self._names), hints.fields(wanted, self._names)
            return all(self.fits(own.get(name, Any), hint) for name, hint in theirs.items())
        return all(self.fits(h, a) for h, a in zip(held, asked, strict=False))

    def _has_keys(self, given: Hint, wanted: Hint) -> bool:
        have = hints.split(given)[0]
        if not is_typeddict(have):
            return hints.is_subclass(have, dict) and is_vague(given, self._names)
        own, theirs = hints.fields(given, self._names), hints.fields(wanted, self._names)
        return hints.required_keys(wanted, self._names) <= hints.required_keys(
            given, self._names
        ) and all(self.fits(own[key], hint) for key, hint in theirs.items() if key in own)


def alternatives(hint: Hint) -> list[Hint]:
    """The members of a union, with each literal, boolean and enum value on its own."""
    literal: Any = Literal
    found = []
    for member in hints.members(hint):
        if get_origin(member) is Literal:
            found += [hints.NoneType if v is None else literal[v] for v in get_args(member)]
        elif member is bool:
            found += [Literal[True], Literal[False]]
        elif hints.is_subclass(member, enum.Enum) and not issubclass(member, enum.Flag):
            found += [literal[value] for value in member] or [member]
        else:
            found.append(member)
    return found


def _may_set(cls: type, name: str) -> bool:
    """Whether a constructor mentions the attribute, which no annotation then has to declare."""
    constructors = (vars(owner).get("__init__") for owner in cls.__mro__)
    return any(inspect.isfunction(c) and name in c.__code__.co_names for c in constructors)
