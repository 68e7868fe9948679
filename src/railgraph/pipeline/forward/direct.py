"""Runs a node that plain Python calls, as in a `forward` that is called directly."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from railgraph.core.contracts import Contract, checked
from railgraph.core.diagnostics import Diagnostic
from railgraph.core.drivers import Driver
from railgraph.core.errors import BETWEEN_CALLS, CompileError, ConfigError, Halt, NodeError
from railgraph.core.source import Source
from railgraph.ir.resources import Resources
from railgraph.ir.steps import Program, Script
from railgraph.ir.verify import verify
from railgraph.pipeline.forward.callees import Callee
from railgraph.pipeline.nodes import Node
from railgraph.pipeline.parts import Part


@dataclass(frozen=True, slots=True)
class Outcome:
    """An error travels as a value, because a coroutine cannot raise `StopIteration`."""

    value: Any = None
    error: BaseException | None = None

    def unwrapped(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


@dataclass
class _Alone:
    """A pipeline of one call."""

    part: Part[Any]
    count: int
    keywords: list[str]
    _source: Source
    names: Sequence[str] = field(init=False)

    def _as_lowerable(self) -> Self:
        return self

    def callee(self, resources: Resources | None) -> Callee:
        name = self.part.name or "node"
        return Callee(self.part, name, self.count, self.keywords, self._source, resources)

    def _lower(self, resources: Resources | None) -> tuple[Program, list[Diagnostic]]:
        callee = self.callee(resources)
        self.names = callee.names or ()
        return callee.program, callee.problems + verify(callee.program)


async def call_directly(
    part: Part[Any], args: Sequence[object], kwargs: Mapping[str, object], driver: Driver | None
) -> Outcome:
    """With a `driver`, the caller is synchronous. A failure is the node's own exception."""
    if (halts := BETWEEN_CALLS.get()) is not None:
        message = f"`{part.name}` was called from code that the compiler could not follow"
        hint = "call it in `forward`, or in a helper of it, by its name"
        halts.append(Halt(ConfigError(f"{message}; {hint}")))
        raise halts[-1]
    alone = _Alone(part, len(args), [*kwargs], part._source)
    if not part._is_function:
        return await _as_pipeline(alone, [*args, *kwargs.values()], is_async=driver is None)
    callee = alone.callee(None)
    if unknown := [one for one in callee.problems if one.code == "unknown-type"]:
        raise CompileError(unknown)
    script = callee.step.body
    assert isinstance(script, Script)
    try:
        value = script.call(*args, **kwargs)
    except StopIteration as error:
        return Outcome(error=error)
    if inspect.isawaitable(value):
        value = await (driver.call(lambda: value) if driver else value)
    if script.is_checked:
        value = checked(value, Contract(script.output, callee.step.names), "it")
    return Outcome(value)


async def _as_pipeline(alone: _Alone, given: Sequence[object], *, is_async: bool) -> Outcome:
    from railgraph.engine.compiler import compile
    from railgraph.engine.running import arun, is_in_a_node, run

    if is_in_a_node():  # it would have neither the run's models nor its budget
        raise ConfigError(
            f"`{alone.part.name}` was called from inside another node; call it in `forward`"
        )
    if isinstance(alone.part, Node):  # plain Python has no database, and so no cache
        alone.part = copy.copy(alone.part)
        alone.part.cache = None
    graph = compile(alone, cache=False)
    inputs = dict(zip(alone.names, given, strict=True))
    try:
        result = await arun(graph, inputs) if is_async else run(graph, inputs)
    except NodeError as error:
        return Outcome(error=error.__cause__ or error)
    if result.pending:
        hint = "plain Python cannot pause, so compile the pipeline and run it"
        raise ConfigError(f"`{alone.part.name}` waits for a person's answer; {hint}")
    [output] = result.values()
    return Outcome(output)
