"""Reading a user's function: its parameters, their types, and whether it has a body."""

from __future__ import annotations

import ast
import dis
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from railgraph.core import hints
from railgraph.core.diagnostics import Diagnostic
from railgraph.core.hints import Hint, Namespace
from railgraph.core.markers import unmarked
from railgraph.core.names import near_misses
from railgraph.core.source import Definition, Source, imported_for_typing
from railgraph.ir.steps import NO_DEFAULT, Param

_RETURNS_NONE = {"RESUME", "NOP", "RETURN_GENERATOR", "POP_TOP", "RETURN_VALUE"}


@dataclass(frozen=True, slots=True)
class Signature:
    params: tuple[Param, ...]
    markers: dict[str, type]
    returns: Hint
    """`NO_DEFAULT` where there is no annotation."""
    any_positional: bool
    rest: Hint
    """The type of each of its `*args`."""
    any_keyword: bool
    keyword_only: frozenset[str]
    is_async: bool
    is_generator: bool
    source: Source


def read_signature(
    fn: Callable[..., Any],
    fallback: Source,
    names: Namespace,
    problems: list[Diagnostic],
    *,
    exact_return: bool = False,
) -> Signature:
    inner = hints.innermost(fn)
    source = Source.of_function(inner) or fallback
    scope = hints.scope_of(inner)
    try:
        signature = hints.signature(fn)
    except (ValueError, TypeError):  # a builtin such as `str`
        signature = hints.signature(lambda value, /: value)
    params, markers, rest = [], {}, Any
    kinds = {name: parameter.kind for name, parameter in signature.parameters.items()}
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL and parameter.annotation is not NO_DEFAULT:
            rest = read_hint(parameter.annotation, source, scope, names, [])
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        at = source.parameter(name)
        written = Any if parameter.annotation is parameter.empty else parameter.annotation
        hint, marker = unmarked(read_hint(written, at, scope, names, problems))
        if marker is not None:
            markers[name] = marker
        positional = parameter.kind is parameter.POSITIONAL_ONLY
        params.append(Param(name, hint, at, parameter.default, positional))
    returns = fn if isinstance(fn, type) else signature.return_annotation
    if returns is not NO_DEFAULT:
        returns = read_hint(returns, source.returns(), scope, names, problems, exact=exact_return)
    called = getattr(fn, "fn", fn) if hasattr(fn, "modifiers") else fn
    return Signature(
        tuple(params),
        markers,
        returns,
        inspect.Parameter.VAR_POSITIONAL in kinds.values(),
        rest,
        inspect.Parameter.VAR_KEYWORD in kinds.values(),
        frozenset(name for name, kind in kinds.items() if kind is inspect.Parameter.KEYWORD_ONLY),
        inspect.iscoroutinefunction(called),
        inspect.isgeneratorfunction(called) or inspect.isasyncgenfunction(called),
        source,
    )


def read_hint(
    written: Hint,
    at: Source,
    scope: dict[str, Any],
    names: Namespace,
    problems: list[Diagnostic],
    *,
    exact: bool = False,
) -> Hint:
    """The type that an annotation means. Unless `exact`, a typing-only import counts as `Any`."""
    if type(written) is type or written is Any:
        return written
    assumed: dict[str, Any] = {}
    while True:
        try:
            return hints.evaluate(written, scope, {**names, **assumed})
        except NameError as error:
            name = error.name or ""
            for_typing = name in imported_for_typing(at.file)
            if for_typing and not exact and name not in assumed:
                assumed[name] = Any
                continue
            message = f"the annotation names `{name}`, which is not defined"
            hint = "import it, or define it before the pipeline is assembled."
            if for_typing:
                hint = "a model is asked for this type, so import it outside `if TYPE_CHECKING:`."
            elif close := next(near_misses(name, [*names, *scope]), None):
                hint = f"did you mean `{close}`?"
        except (AttributeError, SyntaxError, TypeError) as error:
            if assumed:
                return Any
            message, hint = f"the annotation is no type: {error}", "write a type, such as `str`."
        problems.append(Diagnostic.at(at, "unknown-type", message, hint))
        return Any


def is_empty(fn: Callable[..., Any]) -> bool:
    """Whether the body is nothing but `...`, `pass` or a docstring."""
    if not _only_returns_none(fn):
        return False
    statement = _definition(fn)
    return statement is None or not any(isinstance(s, ast.Return) for s in statement.body)


def has_logic(fn: Callable[..., Any]) -> bool:
    """Whether the body does more than stand in for one, as `raise NotImplementedError` does."""
    statement = None if _only_returns_none(fn) else _definition(fn)
    return statement is not None and not all(
        isinstance(s, ast.Raise | ast.Pass)
        or (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))
        for s in statement.body
    )


def _definition(fn: Callable[..., Any]) -> Definition | None:
    source = Source.of_function(fn)
    statement = source.statement() if source else None
    return statement if isinstance(statement, Definition) else None


def _only_returns_none(fn: Callable[..., Any]) -> bool:
    code = getattr(fn, "__code__", None)
    if code is None or code.co_name == "<lambda>" or code.co_names:
        return False
    return all(
        op.opname in _RETURNS_NONE
        or (op.opname in ("LOAD_CONST", "RETURN_CONST") and op.argval is None)
        or op.opname in ("CALL_INTRINSIC_1", "RERAISE")  # the frame of an `async def`
        for op in dis.get_instructions(code)
    )
