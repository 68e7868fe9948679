"""Whether a handler might choose among its edges, for which it must return a `Propose`."""

from __future__ import annotations

import builtins
import contextlib
import dis
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType

from railgraph.core import hints
from railgraph.core.libraries import is_users, is_users_class
from railgraph.core.values import within
from railgraph.engine.machines.proposals import Propose


def may_propose(function: object) -> bool:
    """In doubt it may. A step that then leaves the choice open is rejected when it is made."""
    if not isinstance(function, FunctionType):
        return True
    returns = str(hints.annotations_of(inspect.unwrap(function)).get("return", ""))
    if Propose.__name__ in returns:
        return True
    seen, pending = {function}, [function]
    while pending:
        names = {*_names(pending[-1].__code__)}
        if Propose.__name__ in names:
            return True
        for held in within(_reachable(pending.pop(), names)):
            if not isinstance(held, FunctionType):
                if held is Propose or isinstance(held, Propose) or _is_users_code(held):
                    return True
            elif held not in seen and is_users(held.__code__.co_filename):
                seen.add(held)
                pending.append(held)
    return False


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def _reachable(function: FunctionType, names: set[str]) -> Iterator[object]:
    yield from (function.__globals__[name] for name in names if name in function.__globals__)
    yield from (function.__defaults__, function.__kwdefaults__, vars(function))
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # it is not bound yet
            yield cell.cell_contents
    if {*_globals_of(function.__code__)} - function.__globals__.keys() - vars(builtins).keys():
        yield Propose  # a helper that is defined further down


def _globals_of(code: CodeType) -> Iterator[str]:
    return (one.argval for one in dis.get_instructions(code) if one.opname == "LOAD_GLOBAL")


def _is_users_code(held: object) -> bool:
    """Something whose methods or functions are not looked into."""
    if inspect.ismodule(held):
        return bool(file := getattr(held, "__file__", None)) and is_users(str(file))
    if isinstance(held, type):
        return is_users_class(held) and not hints.is_record(held)
    is_wrapper = callable(held) and not inspect.isbuiltin(held)
    return is_wrapper or (is_users_class(type(held)) and not hints.is_record(type(held)))
