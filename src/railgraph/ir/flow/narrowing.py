"""What a test tells about a type. A part that no value can have is `Never`."""

from __future__ import annotations

import ast
import enum
from collections.abc import Iterable
from typing import Any, Literal, Never, get_args

from railgraph.core import hints
from railgraph.core.hints import Hint, get_origin
from railgraph.ir.compat import alternatives
from railgraph.ir.flow.scopes import UNKNOWN, Scope

Split = tuple[Hint, Hint]
"""The type where a test holds, and where it does not."""

_LITERAL: Any = Literal
_EMPTY = hints.generic(list, Never)


def either(given: Iterable[Hint]) -> Hint:
    found = [member for hint in given for member in hints.members(hint) if member is not Never]
    if _EMPTY in found and any(hints.split(one)[0] is list and one != _EMPTY for one in found):
        found = [member for member in found if member != _EMPTY]
    found = [one for one in found if widened(one) == one or widened(one) not in found]
    return hints.union(found) if found else Never


def widened(hint: Hint) -> Hint:
    """The type as one would declare it: `"a"` is a `str`, and `[]` a `list[Any]`."""
    cls, arguments = hints.split(hint)
    if len(hints.members(hint)) > 1:
        return hints.union(map(widened, hints.members(hint)))
    if cls is Literal:
        return type(arguments[0])
    if cls in (list, tuple) and arguments:
        return hints.generic(cls, *map(widened, arguments))
    return Any if hint is Never else hint


def type_of_constant(value: object) -> Hint:
    return _LITERAL[value] if isinstance(value, str | int | bytes | enum.Enum) else type(value)


def constant(node: ast.expr, scope: Scope) -> Any:
    """The value of a literal or of an enum's member, or `UNKNOWN`."""
    if isinstance(node, ast.Constant):
        return node.value
    found = scope.static(node)
    is_member = isinstance(node, ast.Attribute) and isinstance(scope.static(node.value), type)
    return found if is_member and isinstance(found, enum.Enum) else UNKNOWN


def by_truth(hint: Hint) -> Split:
    known = [(member, value_of(member)) for member in alternatives(hint)]
    return _rejoined(
        hint,
        [member for member, value in known if value is UNKNOWN or value],
        [member for member, value in known if value is UNKNOWN or not value],
    )


def by_values(hint: Hint, values: list[Any]) -> Split:
    yes: list[Hint] = []
    no: list[Hint] = []
    for member in alternatives(hint):
        if (value := value_of(member)) is not UNKNOWN:
            (yes if value in values else no).append(member)
            continue
        no.append(member)
        if member is str and all(type(one) is str for one in values):
            yes += map(type_of_constant, values)
        elif values != [None] or member in (Any, object):
            yes.append(member)
    return _rejoined(hint, yes, no)


def by_classes(hint: Hint, classes: list[type]) -> Split:
    yes: list[Hint] = []
    no = []
    for member in alternatives(hint):
        cls = hints.split(widened(member))[0]
        if any(hints.is_subclass(cls, one) for one in classes):
            yes.append(member)
            continue
        no.append(member)
        # A subclass may have both as bases, and an `int` passes for a `float`.
        if value_of(member) is UNKNOWN:
            is_open = cls is Any or not isinstance(cls, type) or cls is float
            yes += [one for one in classes if is_open or hints.is_subclass(one, cls)]
    return _rejoined(hint, yes, no)


def by_pattern(hint: Hint, pattern: ast.pattern, scope: Scope) -> Split:
    match pattern:
        case ast.MatchAs(pattern=inner):
            return by_pattern(hint, inner, scope) if inner else (hint, Never)
        case ast.MatchOr():
            matched = []
            for choice in pattern.patterns:
                yes, hint = by_pattern(hint, choice, scope)
                matched.append(yes)
            return either(matched), hint
        case ast.MatchSingleton():
            return by_values(hint, [pattern.value])
        case ast.MatchValue() if (value := constant(pattern.value, scope)) is not UNKNOWN:
            return by_values(hint, [value])
        case ast.MatchClass() if isinstance(cls := scope.static(pattern.cls), type):
            yes, no = by_classes(hint, [cls])
            parts = (*pattern.patterns, *pattern.kwd_patterns)
            takes_all = all(isinstance(one, ast.MatchAs) and not one.pattern for one in parts)
            return yes, no if takes_all else hint
    return (Any, Any) if len(hints.members(hint)) > 1 else (hint, hint)


def value_of(member: Hint) -> Any:
    if get_origin(member) is Literal:
        return get_args(member)[0]
    return None if member is hints.NoneType else UNKNOWN


def _rejoined(hint: Hint, yes: list[Hint], no: list[Hint]) -> Split:
    """Each side as a type, with `bool` and the enums whole where all their values are left."""

    def side(kept: list[Hint]) -> Hint:
        whole = [m for m in hints.members(hint) if all(one in kept for one in alternatives(m))]
        return either([*whole, *kept])

    return side(yes), side(no)
