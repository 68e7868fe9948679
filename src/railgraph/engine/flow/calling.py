"""Calls a node for a flow, and hands the flow its output or its own exception."""

from __future__ import annotations

import functools
from collections.abc import Callable, Coroutine
from typing import Any

from railgraph.core.contracts import Contract, checked
from railgraph.core.errors import BudgetError, Halt, NodeError
from railgraph.engine.calls import Work, blamed, call_user
from railgraph.engine.flow.machine import UNCATCHABLE, Machine
from railgraph.engine.reviews import UPSTREAM
from railgraph.engine.runs import Site, StoppedError
from railgraph.ir.flow import blocks
from railgraph.ir.steps import NO_DEFAULT, Script, Step, as_identifier

Caller = Callable[[Site, Machine], Coroutine[Any, Any, Any]]


def function_caller(step: Step) -> Caller:
    """The function gets the very objects that it would get from Python."""
    script = step.body
    assert isinstance(script, Script)
    output = Contract(script.output, step.names)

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
            with blamed(site):
                value = await call_user(site, bound, script.is_async)
                return checked(value, output, "it") if script.is_checked else value
        except NodeError as error:
            if not isinstance(error.__cause__, _Carried):
                raise
            failure = site.failure(error.__cause__.args[0])
        raise failure

    return call


def step_caller(place: blocks.Site, work: Work) -> Caller:
    """The arguments are the inputs of a step."""
    within = "".join(f"{name}." for name in place.path[:-1])

    async def call(site: Site, machine: Machine) -> Any:
        arguments = machine.arguments or ((), {})
        given = (*arguments[0], *arguments[1].values())
        known = {
            "input": dict(zip(place.names or (), given, strict=True)),
            "context": site.run.context,
        }
        near = (
            (k.removeprefix(within), v) for k, v in machine.state.items() if k.startswith(within)
        )
        values = {f"{UPSTREAM}{as_identifier(name)}": value for name, value in near}
        for read in place.step.reads:
            if (value := known[read.origin].get(read.key, read.default)) is not NO_DEFAULT:
                values[read.name] = value
        return await work(site, values)

    return call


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
