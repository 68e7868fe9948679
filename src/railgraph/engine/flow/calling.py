"""Calls a node for a flow, and hands the flow its output or its own exception."""

from __future__ import annotations

import contextlib
import enum
import functools
import weakref
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from railgraph.core.contracts import Contract, checked
from railgraph.core.errors import BudgetError, Halt, NodeError, StoppedError
from railgraph.core.journaling import ABSENT
from railgraph.core.values import within
from railgraph.engine.caching.digests import UnkeyableError
from railgraph.engine.caching.flights import calling_out
from railgraph.engine.caching.samples import called_from
from railgraph.engine.caching.serving import StepCache
from railgraph.engine.calls import Work, blamed, call_user
from railgraph.engine.flow.machine import UNCATCHABLE, Code, Machine
from railgraph.engine.reviews import UPSTREAM
from railgraph.engine.runs import Site
from railgraph.ir.flow import blocks
from railgraph.ir.steps import NO_DEFAULT, Script, Step, as_identifier

if TYPE_CHECKING:
    from railgraph.engine.builder import Shop

Caller = Callable[[Site, Machine], Coroutine[Any, Any, Any]]

_loops = weakref.WeakKeyDictionary[Code, dict[blocks.Block, list[blocks.Loop]]]()


def function_caller(step: Step, shop: Shop) -> Caller:
    """The function gets the very objects that it would get from Python."""
    script = step.body
    assert isinstance(script, Script)
    output = Contract(script.output, step.names)
    cache = StepCache.of(script, step, shop)

    def guarded(*args: Any, **kwargs: Any) -> Any:
        try:
            return script.call(*args, **kwargs)
        except StopIteration as error:  # it cannot pass through a coroutine
            raise _Carried(error) from None

    async def call(site: Site, machine: Machine) -> Any:
        arguments = machine.arguments or ((), {})
        context = site.run.context
        resources = {read.name: context[read.key] for read in step.reads if read.key in context}
        bound = functools.partial(guarded, *arguments[0], **arguments[1], **resources)
        try:
            with blamed(site), calling_out(site):
                value = await call_user(site, bound, script.is_async)
                return checked(value, output, "it") if script.is_checked else value
        except NodeError as error:
            if not isinstance(error.__cause__, _Carried):
                raise
            failure = site.failure(error.__cause__.args[0])
        raise failure

    if cache is None:
        return call

    async def served(site: Site, machine: Machine) -> Any:
        if not cache.is_on(site):
            return await call(site, machine)
        keys: list[str] = []

        def key_of() -> str:
            keys.append(cache.keys.of_script(machine.arguments, site))
            return keys[-1]

        def is_whole(value: object) -> bool:
            """A copy would neither change the arguments, nor be a part of them."""
            with contextlib.suppress(UnkeyableError):
                is_shared = _changeable(value) & _changeable(machine.arguments)
                return not is_shared and key_of() == keys[0]
            return False

        with _called_by(machine):
            return await cache.serve(site, key_of, lambda: call(site, machine), is_whole)

    return served


def _changeable(value: object) -> set[int]:
    kinds = (list, dict, set, bytearray)
    held = (one for one in within([value]) if isinstance(one, kinds) or hasattr(one, "__dict__"))
    return {id(one) for one in held if not isinstance(one, enum.Enum | type)}


def _called_by(machine: Machine) -> contextlib.AbstractContextManager[None]:
    loops = _parallel_loops(machine.code).get(machine.block, ())
    return called_from(machine.stop or "", [machine.get(loop.item) for loop in loops])


def _parallel_loops(code: Code) -> dict[blocks.Block, list[blocks.Loop]]:
    """Those around each block."""
    if code not in _loops:
        around: dict[blocks.Block, list[blocks.Loop]] = {}
        ends = (block.end for block in code.flow.blocks)
        for loop in dict.fromkeys(end.loop for end in ends if isinstance(end, blocks.Next)):
            for block in loop.blocks if isinstance(loop.plan, blocks.Parallel) else ():
                around.setdefault(block, []).append(loop)
        _loops[code] = around
    return _loops[code]


def step_caller(place: blocks.Site, work: Work) -> Caller:
    """The arguments are the inputs of a step."""
    prefix = "".join(f"{name}." for name in place.path[:-1])

    async def call(site: Site, machine: Machine) -> Any:
        arguments = machine.arguments or ((), {})
        given = (*arguments[0], *arguments[1].values())
        known = {
            "input": dict(zip(place.names or (), given, strict=True)),
            "context": site.run.context,
        }
        near = (
            (k.removeprefix(prefix), v) for k, v in machine.state.items() if k.startswith(prefix)
        )
        values = {f"{UPSTREAM}{as_identifier(name)}": value for name, value in near}
        for read in place.step.reads:
            if (value := known[read.origin].get(read.key, read.default)) is not NO_DEFAULT:
                values[read.name] = value
        with _called_by(machine):
            return await work(site, values)

    return call


def replaceable(caller: Caller) -> Caller:
    """A replay may have the call's output, though a flow does not journal every call."""

    async def recalled(site: Site, machine: Machine) -> Any:
        with blamed(site):
            output = site.recall("output")
        return await caller(site, machine) if output is ABSENT else output

    return lambda site, machine: (caller if site.run.stand_in is None else recalled)(site, machine)


async def deliver(machine: Machine, call: blocks.Call, work: Coroutine[Any, Any, Any]) -> bool:
    """Move the machine past its call, and say whether that gave an output."""
    machine.share_context()
    try:
        machine.returned(call, await work)
        return True
    except (*UNCATCHABLE, StoppedError):
        raise
    except NodeError as failure:
        error = failure.__cause__ or failure
        machine.failures[id(error)] = failure
    except BaseException as other:
        error = other
    if isinstance(error, BudgetError):
        machine.stop, machine.error = None, Halt(error)
    else:
        machine.raised(call, error)
    return False


class _Carried(Exception):
    pass
