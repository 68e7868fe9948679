"""The work at the centre of a step: calling the user's function, or asking a model."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextvars import Token
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal._constants import CONF, CONFIG_KEY_CHECKPOINTER, CONFIG_KEY_RUNTIME
from langgraph.errors import GraphBubbleUp

from railgraph.core.codec import UnstorableError
from railgraph.core.contracts import Contract, checked
from railgraph.core.errors import OutputError, StoppedError
from railgraph.core.hints import Namespace
from railgraph.core.journaling import ABSENT
from railgraph.core.settings import Settings
from railgraph.core.values import as_text, isolated
from railgraph.engine.frames import AFRESH
from railgraph.engine.runs import Site
from railgraph.ir.steps import Function, Script, Think
from railgraph.models.agent import act
from railgraph.models.call import ask
from railgraph.models.prefixes import Prompt
from railgraph.models.resolve import Model
from railgraph.tools.gate import Gate
from railgraph.tools.toolbox import Toolbox

Values = Mapping[str, Any]
Work = Callable[[Site, Values], Coroutine[Any, Any, Any]]
"""Gives a body's output from the values in reach. Whatever goes wrong is a `NodeError`."""


@contextlib.contextmanager
def blamed(site: Site) -> Iterator[None]:
    """Make what goes wrong inside a failure of this site."""
    try:
        yield
    except (StoppedError, GraphBubbleUp):
        raise
    except Exception as error:
        raise site.failure(error) from error


async def remembered(site: Site, slot: str, work: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
    """What `work` gives, which is done once however often the run is resumed."""
    if site.run.journal is None:
        return await work()
    with blamed(site):
        value = site.recall(slot)
    if value is ABSENT:
        value = await work()
        with blamed(site):
            try:
                await site.keep(slot, value, "output" if slot == "output" else "note")
            except UnstorableError as error:
                raise OutputError(f"what it gave cannot be stored: {error}") from None
    return value


def reconfigure(changes: Mapping[str, Any]) -> Token[Any]:
    """Change the `configurable` that whatever is called from here inherits."""
    config: Any = var_child_runnable_config.get()
    changed: Any = {**config, CONF: {**config[CONF], **changes}}
    return var_child_runnable_config.set(changed)


@contextlib.contextmanager
def reconfigured(changes: Mapping[str, Any]) -> Iterator[None]:
    token = reconfigure(changes)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def unshared(site: Site) -> contextlib.AbstractContextManager[None]:
    """A graph that repeated work invokes starts afresh: LangGraph knows such graphs by order."""
    changes = {CONFIG_KEY_CHECKPOINTER: None, AFRESH: True}
    return reconfigured(changes) if site.run.journal else contextlib.nullcontext()


def script_work(script: Script, resources: frozenset[str], names: Namespace) -> Work:
    output = Contract(script.output, names)

    async def work(site: Site, values: Values) -> Any:
        with blamed(site):
            call = bound(script, values, resources)
            return checked(await call_user(site, call, script.is_async), output, "it")

    return work


def bound(script: Script, values: Values, resources: frozenset[str]) -> Callable[[], Any]:
    """The function with its arguments, which are copies unless they are resources."""
    args, kwargs = [], {}
    for param in script.params:
        if param.name in values:
            value = values[param.name]
            value = value if param.name in resources else isolated(value)
        elif param.positional:
            value = param.default
        else:
            continue
        if param.positional:
            args.append(value)
        else:
            kwargs[param.name] = value
    return functools.partial(script.call, *args, **kwargs)


def think_work(
    think: Think, model: Model, names: Namespace, varying: Sequence[str] | None = None
) -> Work:
    """If the work is repeated, `varying` names the values that change, outermost first."""
    output = Contract(think.output, names)

    async def work(site: Site, values: Values) -> Any:
        with blamed(site):
            return await ask(model, prompt_of(think, values, model, varying), output, site)

    return work


def agent_work(
    think: Think,
    model: Model,
    names: Namespace,
    name: str,
    limits: Settings,
    varying: Sequence[str] | None = None,
) -> Work:
    """`name` is that of its gate."""
    output = Contract(think.output, names)

    async def work(site: Site, values: Values) -> Any:
        gate = Gate(name, Toolbox(think.tools), site, limits)
        with blamed(site), unshared(site):
            prompt = prompt_of(think, values, model, varying)
            return await act(model, prompt, output, site, gate, limits.max_turns)

    return work


async def call_function(site: Site, function: Function, argument: Any) -> Any:
    return await call_user(site, functools.partial(function.call, argument), function.is_async)


async def call_user(site: Site, call: Callable[[], Any], is_async: bool) -> Any:
    try:
        return await _call_in_slot(site, call, is_async)
    except (StoppedError, GraphBubbleUp):
        raise
    except Exception:
        await site.confirm_failure()
        raise


async def _call_in_slot(site: Site, call: Callable[[], Any], is_async: bool) -> Any:
    await site.driver.acquire(site.slots)
    try:
        site.check_running()
        if site.write is None and site.run.listener is None:
            return await site.driver.call(call, is_async=is_async)
        with _stream_writer(site):
            return await site.driver.call(call, is_async=is_async)
    finally:
        site.slots.release()


def _stream_writer(site: Site) -> contextlib.AbstractContextManager[None]:
    """Have LangGraph's `get_stream_writer` reach whoever streams the run, from any depth."""

    def emit(value: object) -> None:
        site.emit("custom", value=value)

    config: Any = var_child_runnable_config.get()
    writer = site.write if site.run.listener is None else emit
    runtime = config[CONF][CONFIG_KEY_RUNTIME].override(stream_writer=writer)
    return reconfigured({CONFIG_KEY_RUNTIME: runtime})


def prompt_of(think: Think, values: Values, model: Model, varying: Sequence[str] | None) -> Prompt:
    assert think.prompt is not None
    known = {param.name: values.get(param.name, param.default) for param in think.params}
    known |= {alias: known[name] for alias, name in think.aliases.items()}
    template, late = think.prompt.template, [*(varying or ())]
    given = [name for name in think.appended if name in values or known[name] is not None]
    steady = [name for name in given if name not in late]
    pieces = template.pieces(known)
    own = len(pieces)
    for name in [*steady, *(name for name in dict.fromkeys(late) if name in given)]:
        pieces.append(f"\n\n{name}:\n{as_text(known[name])}")
    if varying is None or model.prefixes is None:
        return Prompt(tuple(pieces))
    late += [alias for alias, name in think.aliases.items() if name in late]
    lead = template.lead(known, late)
    shared = next((at for at, piece in enumerate(lead[:own]) if piece != pieces[at]), len(lead))
    return Prompt(tuple(pieces), shared if shared < own else own + len(steady))
