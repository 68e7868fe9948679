"""What the modifiers do at run time: fan-outs, ensembles and loops."""

from __future__ import annotations

import functools
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt
from pydantic import BaseModel

from railgraph.core.contracts import Contract, brief, checked
from railgraph.core.drivers import Driver, ThreadDriver
from railgraph.core.errors import (
    BudgetError,
    Failure,
    LoopLimitError,
    NodeError,
    OutputError,
    StoppedError,
)
from railgraph.core.hints import Namespace
from railgraph.core.journaling import ABSENT
from railgraph.core.secrets import redact, secrets_in
from railgraph.core.values import isolated, reach
from railgraph.engine.ahead.feeds import FEED, Feed
from railgraph.engine.calls import Values, Work, blamed, call_function, remembered, unshared
from railgraph.engine.runs import AROUND, Site
from railgraph.engine.tracing.steps import show_output, traced
from railgraph.ir.steps import VARIANTS, Ensemble, FanOut, Function, Repeat

Job = Callable[[Site, int], Coroutine[Any, Any, Any]]
Label = Callable[[int], Coroutine[Any, Any, tuple[str, Values]]]
"""Gives a job's part of the path, and the inputs that it alone has."""


def fan_out_work(fan_out: FanOut, inner: Work) -> Work:
    shown = fan_out.item.rstrip(".")

    async def work(site: Site, values: Values) -> Any:
        values = dict(values)
        onward, again = values.pop(FEED, None), values.get(fan_out.again)
        feed = values.get(fan_out.over) if isinstance(values.get(fan_out.over), Feed) else None
        places: dict[Any, int] = {}
        with blamed(site):
            if feed is not None:
                items: list[Any] = [None] * feed.count
                keys: list[Any] | None = None if fan_out.key is None else [*items]
            else:
                items = await _items(fan_out, values, site) if again is None else _elements(again)
                keys = list(again) if isinstance(again, dict) else await _keys(fan_out, items, site)

        async def label(index: int) -> tuple[str, Values]:
            if feed is not None:
                items[index] = await feed.item(index, site)
                with blamed(site):
                    if keys is not None:
                        keys[index] = await _key(fan_out, items[index], index, places, site)
            return f"[{index if keys is None else keys[index]}]", {shown: items[index]}

        async def job(here: Site, index: int) -> Any:
            return await inner(here, {**values, fan_out.item: items[index]})

        spare = len(items) if fan_out.collect else 0
        # Workers that wait for their items must not use up the threads that the run's others share.
        is_apart = feed is not None and isinstance(site.driver, ThreadDriver)
        driver = ThreadDriver(site.driver.width) if is_apart else site.driver
        outcomes = await _in_parallel(site, len(items), label, job, spare, onward, driver)
        outputs = [o.failure if isinstance(o, _Failed) else o for o in outcomes]
        return outputs if keys is None else dict(zip(keys, outputs, strict=True))

    return work


def ensemble_work(ensemble: Ensemble, inner: Work, asked: Work | None, names: Namespace) -> Work:
    """`asked` is the merge prompt's work, if the variants are not merged by a function."""
    output = Contract(ensemble.output, names)

    async def label(index: int) -> tuple[str, Values]:
        return f"[variant {index + 1}]", {}

    async def merge(site: Site, values: Values, variants: list[Any]) -> Any:
        if asked is not None:
            return await asked(site, {**values, VARIANTS: variants})
        assert isinstance(ensemble.merge, Function)
        with blamed(site):
            merged = await call_function(site, ensemble.merge, isolated(variants))
            return checked(merged, output, f"`{ensemble.merge.name}`")

    async def work(site: Site, values: Values) -> Any:
        count, spare = ensemble.count, ensemble.count - ensemble.needed
        outcomes = await _in_parallel(site, count, label, lambda at, _: inner(at, values), spare)
        variants = [outcome for outcome in outcomes if not isinstance(outcome, _Failed)]
        with traced(site.at("[merge]"), "part", "merge") as site:
            show_output(site, merged := await merge(site, values, variants))
        return merged

    return work


def repeat_work(repeat: Repeat, inner: Work) -> Work:
    async def is_last(site: Site, output: Any) -> bool:
        assert repeat.until is not None
        with blamed(site):
            return bool(await call_function(site, repeat.until, isolated(output)))

    async def work(site: Site, values: Values) -> Any:
        for number in range(1, repeat.limit + 1):
            here = site.at(f"[pass {number}]")
            fed = {repeat.feeds.strip("[.]"): values[repeat.feeds]} if number > 1 else {}
            with traced(here, "part", "pass", fed) as inside:
                once = functools.partial(inner, inside, values)
                output = await repeated(inside, remembered(inside, "output", once))
            if here.recall("not last") is ABSENT and await is_last(here, output):
                return output
            if number < repeat.limit:  # a condition that let the loop run out may yet be mended
                await here.keep("not last", True)
            values = {**values, repeat.feeds: output}
        if repeat.keep_last:
            return output
        message = (
            f"its condition did not hold within max_iterations={repeat.limit}; "
            'Loop(on_limit="keep") would go on with the last output'
        )
        raise site.failure(LoopLimitError(message, output))

    return work


class _Failed:
    """Stands in for the output of a job that was allowed to fail."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


async def _in_parallel(
    site: Site,
    count: int,
    label: Label,
    job: Job,
    spare: int,
    onward: Feed | None = None,
    driver: Driver | None = None,
) -> list[Any]:
    """Each job's output, in order. Up to `spare` of them may fail, and give a `_Failed`.

    A job that pauses holds up no other, and all their questions are asked together.
    """
    site.emit("fan_out", value=count)
    if onward is not None:
        onward.count = count
    together = site.grouped()
    failures: list[NodeError] = []
    questions: dict[int, Sequence[Interrupt]] = {}
    # A collected failure is a result. A variant's is not, and a resumed run tries it again.
    is_collected = spare == count

    async def one(index: int) -> Any:
        try:
            part, given = await label(index)
        except StoppedError:
            return None
        outcome = await attempt(together.at(part, mark=index), index, given)
        if onward is not None and outcome is not ABSENT:
            onward.put(index, outcome.failure if isinstance(outcome, _Failed) else outcome)
        return outcome

    async def attempt(here: Site, index: int, given: Values) -> Any:
        try:
            here.check_running()
            if is_collected and (kept := here.recall("failure")) is not ABSENT:
                here.emit("item_failed", text=kept.message)
                return _Failed(kept)
            with traced(here, "part", "item" if given else "variant", given) as here:
                work = functools.partial(job, here, index)
                output = await repeated(here, remembered(here, "output", work))
        except StoppedError:
            return ABSENT  # the error that stopped it is raised, here or further out
        except GraphInterrupt as pause:
            questions[index] = pause.args[0]
            return ABSENT
        except NodeError as error:
            here.emit("item_failed", text=error.reason)
            failures.append(error)
            cause = error.__cause__
            if len(failures) > spare or isinstance(cause, BudgetError):
                together.group.stopped = True
                raise
            failure = Failure(type(cause).__name__, redact(str(cause), secrets_in(site.resources)))
            if is_collected:
                await here.keep("failure", failure, "output")
            return _Failed(failure)
        here.emit("item_finished", value=output)
        return output

    outcomes = await (driver or site.driver).gather(count, one)
    site.check_running()
    if questions:
        raise GraphInterrupt([asked for index in sorted(questions) for asked in questions[index]])
    return outcomes


async def repeated(site: Site, work: Coroutine[Any, Any, Any]) -> Any:
    """One of several runs of a body within one node of the graph."""
    token = AROUND.set((*AROUND.get(), site))
    try:
        with unshared(site):
            return await work
    except GraphInterrupt as pause:
        foreign = [one.id for one in pause.args[0] if one.id not in site.run.editors]
        if not foreign:
            raise
        for name in foreign:
            site.run.pending.pop(name, None)
        # LangGraph matches the answers for `interrupt()` to its questions by their order.
        message = "interrupt() under Each, Oracle, Loop or a parallel `for` could mix up answers"
        cause = OutputError(f"{message}; use Operator, or pause in a node of its own")
        raise site.failure(cause) from cause
    finally:
        AROUND.reset(token)


async def _items(fan_out: FanOut, values: Values, site: Site) -> list[Any]:
    found = reach(values[fan_out.over], fan_out.path)
    if isinstance(found, str | bytes | BaseModel) or not isinstance(found, Iterable):
        raise OutputError(
            f"it maps over `{fan_out.written}`, which is no collection: {brief(found)}"
        )
    if isinstance(found, Sequence | Mapping):
        return _elements(found)
    # The journal knows an item by its place, and a set has another order in another process.
    if (items := site.recall("items")) is ABSENT:
        await site.keep("items", items := _elements(found))
    return list(items)


def _elements(collection: Iterable[Any]) -> list[Any]:
    return list(collection.values() if isinstance(collection, Mapping) else collection)


async def _keys(fan_out: FanOut, items: Sequence[Any], site: Site) -> list[Any] | None:
    if fan_out.key is None:
        return None
    places: dict[Any, int] = {}
    return [await _key(fan_out, item, place, places, site) for place, item in enumerate(items)]


async def _key(fan_out: FanOut, item: Any, place: int, places: dict[Any, int], site: Site) -> Any:
    if isinstance(key := fan_out.key, Function):
        found = await call_function(site, key, isolated(item))
    else:
        found = reach(item, key or ())
    if (other := places.setdefault(found, place)) != place:
        raise OutputError(
            f"items {min(other, place)} and {max(other, place)} of `{fan_out.written}` have the "
            f"same key, {brief(found)}; a duplicate key would lose one result"
        )
    return found
