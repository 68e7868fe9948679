"""`@node`, and the overloads from which a type checker learns what a node gives."""

from __future__ import annotations

import sys
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from types import FrameType
from typing import Any, Literal, Never, ParamSpec, Protocol, TypedDict, TypeVar, Unpack, overload

from typing_extensions import TypeForm

from railgraph.core.errors import ConfigError, Failure
from railgraph.core.names import suggest
from railgraph.core.source import Source
from railgraph.ir.steps import Mode
from railgraph.pipeline.modifiers import Each, Key, Modifier, Named, Operator, Oracle, Over
from railgraph.pipeline.nodes import FunctionNode
from railgraph.pipeline.parts import Home, Part

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F")
Later = Coroutine[Any, Any, T]


class Options(TypedDict, total=False):
    name: str
    mode: Mode
    outputs: TypeForm[Any]
    prompt: str | Path
    model: object
    tools: Sequence[object]
    pure: bool
    cache: bool
    ensemble_n: int
    merge_fn: Named
    merge_prompt: str | Path
    min_successes: int
    interrupt_when: Named


class GivesOne(Protocol):
    @overload
    def __call__(self, fn: Callable[P, Later[T]], /) -> FunctionNode[P, Later[T], T]: ...
    @overload
    def __call__(self, fn: Callable[P, T], /) -> FunctionNode[P, T, T]: ...


class GivesList(Protocol[F]):
    @overload
    def __call__(self, fn: Callable[P, Later[T]], /) -> FunctionNode[P, Later[T], list[T | F]]: ...
    @overload
    def __call__(self, fn: Callable[P, T], /) -> FunctionNode[P, T, list[T | F]]: ...


class GivesDict(Protocol[F]):
    @overload
    def __call__(
        self, fn: Callable[P, Later[T]], /
    ) -> FunctionNode[P, Later[T], dict[Any, T | F]]: ...
    @overload
    def __call__(self, fn: Callable[P, T], /) -> FunctionNode[P, T, dict[Any, T | F]]: ...


_ORACLE = {"ensemble_n": "n"} | {k: k for k in ("merge_fn", "merge_prompt", "min_successes")}
_EACH = {"map_over": "over", "map_key": "key", "on_error": "on_error"}
_OPERATOR = {"interrupt_when": "when"}
_MODIFIERS: list[tuple[Callable[..., Modifier], dict[str, str]]]
_MODIFIERS = [(Oracle, _ORACLE), (Each, _EACH), (Operator, _OPERATOR)]
_KEYWORDS = [*Options.__annotations__, *_EACH]


@overload
def node(fn: Callable[P, Later[T]], /) -> FunctionNode[P, Later[T], T]: ...
@overload
def node(fn: Callable[P, T], /) -> FunctionNode[P, T, T]: ...
@overload
def node(**options: Unpack[Options]) -> GivesOne: ...
@overload
def node(
    *, map_over: Over, on_error: Literal["raise"] = ..., **options: Unpack[Options]
) -> GivesList[Never]: ...
@overload
def node(
    *, map_over: Over, on_error: Literal["collect"], **options: Unpack[Options]
) -> GivesList[Failure]: ...
@overload
def node(
    *, map_over: Over, map_key: Key, on_error: Literal["raise"] = ..., **options: Unpack[Options]
) -> GivesDict[Never]: ...
@overload
def node(
    *, map_over: Over, map_key: Key, on_error: Literal["collect"], **options: Unpack[Options]
) -> GivesDict[Failure]: ...
def node(fn: Any = None, /, **options: Any) -> Any:
    """Make a function a node. Each parameter names the node or the input that feeds it.

    With `prompt` or `model`, a model gives the output; otherwise the function runs. `outputs`
    defaults to the return annotation. `ensemble_n`, `merge_fn`, `merge_prompt` and
    `min_successes` add an `Oracle`; `map_over`, `map_key` and `on_error` put an `Each` around it,
    and `interrupt_when` an `Operator` around that.
    """
    for keyword in options:
        if keyword not in _KEYWORDS:
            hint = suggest(keyword, _KEYWORDS, "it takes")
            raise TypeError(f"node() got an unexpected keyword argument '{keyword}': {hint}")
    given = {k: value for k, value in options.items() if value is not None or k == "outputs"}

    def decorate(fn: Any) -> FunctionNode[..., Any, Any]:
        return _make(fn, given, sys._getframe(1))

    return decorate if fn is None else _make(fn, given, sys._getframe(1))


def _make(fn: Any, given: dict[str, Any], frame: FrameType) -> FunctionNode[..., Any, Any]:
    if not callable(fn) or isinstance(fn, Part):
        raise ConfigError(f"@node goes on a function, not on {fn!r}. Its options are keywords.")
    own = {k: value for k, value in given.items() if k not in _ORACLE | _EACH | _OPERATOR}
    made: FunctionNode[..., Any, Any]
    made = FunctionNode(fn, Home.of_frame(frame), Source.of_frame(frame), **own)
    for kind, keywords in _MODIFIERS:
        lead = next(iter(keywords))
        if lead in given:
            modifier = kind(**{name: given[k] for k, name in keywords.items() if k in given})
            modifier._source = made._source
            made.modifiers += (modifier,)
        else:
            made._stray_options += [(k, lead) for k in keywords if k in given]
    if frame.f_code.co_name == "<module>":
        # Python drops the first of two functions with one name, and the node would vanish with
        # it. A notebook cell that is run again has new code, so it replaces the node for good.
        made._defined_by = frame.f_code
        earlier = frame.f_globals.get(getattr(fn, "__name__", ""))
        if isinstance(earlier, FunctionNode) and earlier._defined_by is frame.f_code:
            made._replaces = earlier
    return made
