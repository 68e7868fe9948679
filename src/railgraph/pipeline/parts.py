"""What nodes and constructs share: a name, the place where they were written, `|` and a call."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar, overload

from railgraph.core.diagnostics import Diagnostic
from railgraph.core.drivers import ThreadDriver, finish
from railgraph.core.errors import ConfigError
from railgraph.core.handles import Handle
from railgraph.core.hints import Namespace, local_types
from railgraph.core.source import Source
from railgraph.ir.resources import Resources
from railgraph.ir.steps import Program
from railgraph.pipeline.modifiers import Each, If, Loop, Modifier, Operator, Oracle

if TYPE_CHECKING:
    from railgraph.pipeline.construct import Construct

T_co = TypeVar("T_co", covariant=True)
F = TypeVar("F")


@dataclass(frozen=True, slots=True)
class Home:
    """The module in which something was written, and the types local to that spot."""

    module: dict[str, Any]
    names: Namespace

    @classmethod
    def of_frame(cls, frame: FrameType) -> Home:
        return cls(frame.f_globals, local_types(frame))

    @property
    def folder(self) -> Path:
        file = self.module.get("__file__")
        return Path(file).absolute().parent if file else Path.cwd()


class Part(Handle[T_co]):
    """Something that a `Construct` can list. `|` gives a new one and leaves this one as it is."""

    _is_attribute = False
    """Of a `ForwardConstruct`."""

    def __init__(self, name: str, source: Source, home: Home) -> None:
        self.name = name
        self.modifiers: tuple[Modifier, ...] = ()
        self._source = source
        self._home = home
        self._bases: tuple[Part[Any], ...] = ()

    @overload
    def __or__(self, modifier: Each[Literal["list"], F], /) -> Part[list[T_co | F]]: ...
    @overload
    def __or__(self, modifier: Each[Literal["dict"], F], /) -> Part[dict[Any, T_co | F]]: ...
    @overload
    def __or__(self, modifier: If, /) -> Part[T_co | None]: ...
    @overload
    def __or__(self, modifier: Oracle | Loop | Operator, /) -> Self: ...
    def __or__(self, modifier: Modifier, /) -> Part[Any]:
        if not isinstance(modifier, Modifier):
            raise ConfigError(
                f"`{self.name} | ...` takes Each, Oracle, Loop, If or Operator, not "
                f"{modifier!r}. To put nodes in a row, list them in a Construct."
            )
        modified = copy.copy(self)
        modified.modifiers = (*self.modifiers, modifier)
        modified._bases = (*self._bases, self)
        return modified

    def __call__(self, /, *args: Any, **kwargs: Any) -> T_co:
        """In a compiled `forward`, a step of the graph. In plain Python it runs here and now."""
        from railgraph.pipeline.forward.direct import call_directly

        outcome = finish(call_directly(self, args, kwargs, ThreadDriver(1)))
        return outcome.unwrapped()  # type: ignore[no-any-return]

    async def acall(self, /, *args: Any, **kwargs: Any) -> T_co:
        """Call it from an `async def forward`."""
        from railgraph.pipeline.forward.direct import call_directly

        outcome = await call_directly(self, args, kwargs, None)
        return outcome.unwrapped()  # type: ignore[no-any-return]

    @property
    def _is_function(self) -> bool:
        """Whether a call of it is no more than a call of its function."""
        return False

    @property
    def _gives_coroutine(self) -> bool:
        return False

    def _inside(self, resources: Resources | None) -> tuple[Program, list[Diagnostic]]:
        """The program of a part that is a pipeline."""
        raise NotImplementedError

    def _asked_for(self, output: object) -> Part[Any]:
        """Itself with this output type, if it has been given none of its own."""
        return self

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = self.name or name

    def __repr__(self) -> str:
        return " | ".join([f"{type(self).__name__}({self.name!r})", *map(repr, self.modifiers)])


@dataclass(frozen=True, slots=True)
class ClassOptions:
    name: str
    source: Source
    home: Home
    max_iterations: int | None
    parallel: bool


class Composite:
    """What the compiler knows of a `ForwardConstruct`."""

    _options: ClassVar[ClassOptions]
    forward: Callable[..., Any]

    def _as_lowerable(self) -> Construct:
        raise NotImplementedError


def part_of(listed: object) -> Part[Any] | None:
    """A node, a pipeline or an agent as something that can be listed."""
    if isinstance(listed, Part):
        return listed
    if isinstance(listed, Composite):
        return listed._as_lowerable()
    as_part: Callable[[object], Part[Any]] | None = getattr(type(listed), "_as_part", None)
    return as_part and as_part(listed)
