"""The forms of exceptions, whose constructors may take anything and so are not called."""

from __future__ import annotations

from typing import Any, get_args

from pydantic_core import PydanticCustomError, ValidationError, core_schema

from railgraph.core.codec.forms import Form


def _builtin_base(cls: type[BaseException]) -> type[BaseException]:
    return next(base for base in cls.__mro__ if base.__module__ == "builtins")


def _given(error: BaseException) -> Any:
    return _builtin_base(type(error)).__reduce__(error)[1]


def _exception(cls: type[BaseException], *given: object) -> BaseException:
    if issubclass(cls, SyntaxError) and len(given) == 2 and type(given[1]) not in (tuple, list):
        raise TypeError(given[1])  # it would be read, which for a stored `map` calls its function
    made = _builtin_base(cls).__new__(cls, *given)
    _builtin_base(cls).__init__(made, *given)
    return made


def _causes(error: BaseException) -> list[Any]:
    return [error.__cause__, error.__context__, error.__suppress_context__]


def _set_causes(error: BaseException, causes: list[Any]) -> None:
    for name, held in zip(("cause", "context", "suppress_context"), causes, strict=True):
        BaseException.__setattr__(error, f"__{name}__", held)


def _problems(error: ValidationError) -> list[Any]:
    """Flat, so that an input that cannot be stored is replaced on its own."""
    reduced: Any = error.__reduce__()
    title, _, *options = reduced[1]
    keys = ("type", "msg", "loc", "input", "ctx")
    return [title, *options, *(one.get(key) for one in error.errors() for key in keys)]


def _validation_error(_: type, title: str, mode: Any, is_hidden: bool, *flat: Any) -> Any:
    problems: list[Any] = []
    for at in range(0, len(flat), 5):
        kind, message, place, given, context = flat[at : at + 5]
        problem = {"type": kind, "loc": place, "input": given}
        if kind not in get_args(core_schema.ErrorType) or isinstance(context, str):
            context = None if isinstance(context, str) else context
            problem["type"] = PydanticCustomError(kind, message, context)
        elif context is not None:
            problem["ctx"] = context
        problems.append(problem)
    return ValidationError.from_exception_data(title, problems, mode, is_hidden)


EXCEPTION = Form("exception", BaseException, _given, _exception, _causes, _set_causes, is_base=True)
INVALID = Form("invalid", ValidationError, _problems, _validation_error, _causes, _set_causes)
