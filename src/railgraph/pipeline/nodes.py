"""`Node`, and the kind of node that `@node` makes of a function."""

from __future__ import annotations

import functools
import inspect
import sys
import traceback
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from types import CodeType
from typing import Any, Generic, ParamSpec, overload

from typing_extensions import TypeForm, TypeVar

from railgraph.core.errors import ConfigError
from railgraph.core.source import Source
from railgraph.ir.steps import NO_DEFAULT, Mode
from railgraph.pipeline.parts import Composite, Home, Part

P = ParamSpec("P")
T = TypeVar("T")
R_co = TypeVar("R_co", covariant=True)
T_co = TypeVar("T_co", covariant=True, default=Any)


class Node(Part[T_co]):
    """A step of a pipeline, as data.

    It runs `fn`, or asks `model` with `prompt` for a value of type `outputs`. With no `inputs` it
    receives the output of the node before it. `inputs` may be a node or an input, a list of them,
    a dict of names and types, a dict of parameter names and nodes, or the type to be received.
    With `mode="agent"` the model may call `tools` that read, and with `mode="act"` any.
    `pure` declares that `fn` has no side effects, so that it may start early, or be cached.
    """

    @overload
    def __init__(
        self: Node[T],
        name: str = "",
        *,
        mode: Mode | None = None,
        outputs: TypeForm[T],
        prompt: str | Path | None = None,
        model: object = None,
        tools: Sequence[object] = (),
        fn: str | Callable[..., object] | None = None,
        inputs: object = None,
        pure: bool = False,
        cache: bool | None = None,
    ) -> None: ...
    @overload
    def __init__(
        self: Node[T],
        name: str = "",
        *,
        mode: Mode | None = None,
        fn: Callable[..., Awaitable[T]],
        inputs: object = None,
        pure: bool = False,
        cache: bool | None = None,
    ) -> None: ...
    @overload
    def __init__(
        self: Node[T],
        name: str = "",
        *,
        mode: Mode | None = None,
        fn: Callable[..., T] | str,
        inputs: object = None,
        pure: bool = False,
        cache: bool | None = None,
    ) -> None: ...
    def __init__(
        self,
        name: str = "",
        *,
        mode: Mode | None = None,
        outputs: Any = ...,
        prompt: str | Path | None = None,
        model: object = None,
        tools: Sequence[object] = (),
        fn: str | Callable[..., object] | None = None,
        inputs: object = None,
        pure: bool = False,
        cache: bool | None = None,
    ) -> None:
        frame = sys._getframe(1)
        super().__init__(name, Source.of_frame(frame), Home.of_frame(frame))
        self.mode = mode or ("scripted" if prompt is None and model is None else "think")
        self.outputs = NO_DEFAULT if outputs is ... else outputs
        self.prompt = prompt
        self.model = model
        self.tools = tools
        self.fn = fn
        self.inputs = inputs
        self.pure = pure
        self.cache = cache

    @property
    def _is_function(self) -> bool:
        return self.mode == "scripted" and callable(self.fn) and not self.modifiers


class FunctionNode(Node[T_co], Generic[P, R_co, T_co]):
    """A node whose parameters name its inputs. If it is scripted, it can still be called."""

    fn: Callable[..., Any]

    def __init__(self, fn: Callable[P, R_co], home: Home, at: Source, **options: Any) -> None:
        super().__init__(options.pop("name", "") or getattr(fn, "__name__", ""), fn=fn, **options)
        functools.update_wrapper(self, fn, updated=())
        self._source = Source.of_function(fn) or at
        self._home = Home(getattr(fn, "__globals__", home.module), home.names)
        self._stray_options: list[tuple[str, str]] = []
        """Each keyword that was given without the one that it belongs to."""
        self._defined_by: CodeType | None = None
        self._replaces: FunctionNode[..., Any, Any] | None = None

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R_co:  # type: ignore[override]
        call: Callable[..., Any] = self.acall if self._gives_coroutine else super().__call__
        if self.mode == "scripted" and not self._is_attribute:
            call = self.fn
        elif not self._is_attribute and not _is_in_forward():
            raise ConfigError(
                f"`{self.name}` is answered by a model, so it runs only as part of a pipeline"
            )
        result: R_co = call(*args, **kwargs)
        return result

    @property
    def _is_function(self) -> bool:
        return super()._is_function or (self.mode == "scripted" and not self._is_attribute)

    @property
    def _gives_coroutine(self) -> bool:
        return inspect.iscoroutinefunction(self.fn)


def _is_in_forward() -> bool:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    forwards = (frame for frame in frames if frame.f_code.co_name == "forward")
    return any(isinstance(held, Composite) for one in forwards for held in one.f_locals.values())
