"""`ForwardConstruct`: a pipeline that is written as a method."""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Awaitable, Callable
from typing import Any, ParamSpec, Protocol, TypeVar, overload

from railgraph.core.diagnostics import Diagnostic
from railgraph.core.errors import ConfigError
from railgraph.core.source import Source
from railgraph.ir.resources import Resources
from railgraph.ir.steps import Program
from railgraph.pipeline.construct import Construct
from railgraph.pipeline.forward.program import lower
from railgraph.pipeline.modifiers import Modifier
from railgraph.pipeline.parts import ClassOptions, Composite, Home, Part

P = ParamSpec("P")
T = TypeVar("T")
R_co = TypeVar("R_co", covariant=True)

_INHERITED: Any = object()


class _Forwards(Protocol[P, R_co]):
    def forward(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...


class ForwardConstruct(Composite):
    """A pipeline whose nodes are attributes, and whose `forward` method calls them.

    `forward`'s parameters are the inputs, and its value is `result["output"]`. The graph does what
    the method does when it is called as plain Python.

    The class takes keywords. `name` is the pipeline's, in place of the class's. `max_iterations`
    limits each `while` loop that calls a node (100; `None` for no limit), and `parallel=False`
    keeps every `for` loop in sequence.
    """

    def __init_subclass__(
        cls,
        *,
        name: str | None = None,
        max_iterations: int | None = _INHERITED,
        parallel: bool | None = None,
        **others: Any,
    ) -> None:
        super().__init_subclass__(**others)
        base = getattr(cls, "_options", None)
        if max_iterations is _INHERITED:
            max_iterations = base.max_iterations if base else 100
        if max_iterations is not None and (type(max_iterations) is not int or max_iterations < 1):
            raise ConfigError(f"max_iterations= is 1 or more, or None; not {max_iterations!r}")
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_name in ("__init_subclass__", "__new__"):
            frame = frame.f_back
        cls._options = ClassOptions(
            name or cls.__name__,
            Source.of_frame(frame),
            Home.of_frame(frame),
            max_iterations,
            (base.parallel if base else True) if parallel is None else parallel,
        )
        for key in dir(cls):  # a plain base class may have nodes too
            held = inspect.getattr_static(cls, key, None)
            if isinstance(held, Part) and not (held._is_attribute and held.name == key):
                setattr(cls, key, _adopted(held, key))

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, _adopted(value, name) if isinstance(value, Part) else value)

    def __call__(self: _Forwards[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.forward(*args, **kwargs)

    @overload
    async def acall(
        self: _Forwards[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> T: ...
    @overload
    async def acall(self: _Forwards[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T: ...
    async def acall(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call it from an `async def forward`."""
        result = self.forward(*args, **kwargs)
        return await result if inspect.iscoroutinefunction(self.forward) else result

    def __or__(self, modifier: Modifier, /) -> Part[Any]:
        combine: Callable[[Any], Part[Any]] = self._as_lowerable().__or__
        return combine(modifier)

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        from railgraph.drawing.notebook import bundle

        return bundle(self, self)

    def _as_lowerable(self) -> Forwarded:
        return Forwarded(self)


class Forwarded(Construct):
    """A `ForwardConstruct` where a `Construct` is wanted. The user's class keeps its own names."""

    def __init__(self, owner: Composite) -> None:
        options = owner._options
        Part.__init__(self, options.name, options.source, options.home)
        self.owner = owner
        held = (inspect.getattr_static(owner, name, None) for name in dir(owner))
        self.nodes = tuple(part for part in held if isinstance(part, Part))

    def _lower_nodes(self, resources: Resources | None) -> tuple[Program, list[Diagnostic]]:
        return lower(self.owner, resources)

    _inside = _lower_nodes


def _adopted(part: Part[Any], name: str) -> Part[Any]:
    made = copy.copy(part)
    made.name, made._is_attribute, made._bases = name, True, (*part._bases, part)
    return made
