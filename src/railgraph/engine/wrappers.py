"""What the modifiers do at run time: fan-outs, ensembles, loops and guards."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Any

from langgraph.errors import GraphInterrupt
from pydantic import BaseModel

from railgraph.core.contracts import Contract, brief, checked
from railgraph.core.errors import BudgetError, Failure, LoopLimitError, NodeError, OutputError
from railgraph.core.hints import Namespace
from railgraph.core.names import suggest
from railgraph.core.secrets import redact
from railgraph.core.values import isolated, reach
from railgraph.engine.calls import Values, Work, blamed, call_function
from railgraph.engine.runs import Site, StoppedError
from railgraph.ir.steps import VARIANTS, Ensemble, FanOut, Function, Guard, Repeat

Job = Callable[[Site, int], Coroutine[Any, Any, Any]]


def fan_out_work(fan_out: FanOut, inner: Work) -> Work:
    async def work(site: Site, values: Values) -> Any:
        with blamed(site):
            again = values.get(fan_out.again)
            items = _items(fan_out, values) if again is None else _elements(again)
            keys = list(again) if isinstance(again, dict) else await _keys(fan_out, items, site)

        async def job(here: Site, index: int) -> Any:
            return await inner(here, {**values, fan_out.item: items[index]})

        labels = [f"[{key}]" for key in (range(len(items)) if keys is None else keys)]
        outcomes = await _in_parallel(site, labels, job, len(items) if fan_out.collect else 0)
        outputs = [_as_failure(o.error) if isinstance(o, _Failed) else o for o in outcomes]
        return outputs if keys is None else dict(zip(keys, outputs, strict=True))

    return work


def ensemble_work(ensemble: Ensemble, inner: Work, asked: Work | None, names: Namespace) -> Work:
    """`asked` is the merge prompt's work, if the variants are not merged by a function."""
    output = Contract(ensemble.output, names)
    labels = [f"[variant {number + 1}]" for number in range(ensemble.count)]

    async def work(site: Site, values: Values) -> Any:
        spare = ensemble.count - ensemble.needed
        outcomes = await _in_parallel(site, labels, lambda here, _: inner(here, values), spare)
        variants = [outcome for outcome in outcomes if not isinstance(outcome, _Failed)]
        site = site.at("[merge]")
        if asked is not None:
            return await asked(site, {**values, VARIANTS: variants})
        assert isinstance(ensemble.merge, Function)
        with blamed(site):
            merged = await call_function(site, ensemble.merge, isolated(variants))
            return checked(merged, output, f"`{ensemble.merge.name}`")

    return work


def repeat_work(repeat: Repeat, inner: Work) -> Work:
    async def work(site: Site, values: Values) -> Any:
        assert repeat.until is not None
        for number in range(1, repeat.limit + 1):
            here = site.at(f"[pass {number}]")
            output = await without_pauses(here, inner(here, values))
            with blamed(here):
                if await call_function(here, repeat.until, isolated(output)):
                    return output
            values = {**values, repeat.feeds: output}
        if repeat.keep_last:
            return output
        message = (
            f"its condition did not hold within max_iterations={repeat.limit}; "
            'Loop(on_limit="keep") would go on with the last output'
        )
        raise site.failure(LoopLimitError(message, output))

    return work


def guard_work(guard: Guard, inner: Work, aliases: Values, resources: frozenset[str]) -> Work:
    """`aliases` gives the parameter that holds each node's output, by that node's name."""

    async def work(site: Site, values: Values) -> Any:
        assert guard.condition is not None
        seen = {name: v if name in resources else isolated(v) for name, v in values.items()}
        seen = {alias: seen[name] for alias, name in aliases.items() if name in seen} | seen
        with blamed(site):
            holds = bool(await call_function(site, guard.condition, _State(seen)))
        if holds:
            return await inner(site, values)
        site.emit("node_skipped")
        return None

    return work


class _State:
    """What a condition sees."""

    def __init__(self, values: Values) -> None:
        vars(self).update(values)

    def __getattr__(self, name: str) -> Any:
        known = [key for key in vars(self) if key.isidentifier()]
        hint = suggest(name, known, "they are")
        raise AttributeError(f"the condition reads `{name}`, which is no input of its node: {hint}")


class _Failed:
    def __init__(self, error: NodeError) -> None:
        self.error = error


async def _in_parallel(site: Site, labels: Sequence[str], job: Job, spare: int) -> list[Any]:
    """Each job's output, in order. Up to `spare` of them may fail, and give a `_Failed`."""
    site.emit("fan_out", value=len(labels))
    together = site.grouped()
    failures: list[NodeError] = []

    async def one(index: int) -> Any:
        here = together.at(labels[index])
        try:
            here.check_running()
            output = await without_pauses(here, job(here, index))
        except StoppedError:
            return None  # the error that stopped it is raised, here or further out
        except NodeError as error:
            here.emit("item_failed", text=error.reason)
            failures.append(error)
            if len(failures) <= spare and not isinstance(error.__cause__, BudgetError):
                return _Failed(error)
            together.group.stopped = True
            raise
        here.emit("item_finished", value=output)
        return output

    outcomes = await site.driver.gather(len(labels), one)
    site.check_running()
    return outcomes


async def without_pauses(site: Site, work: Coroutine[Any, Any, Any]) -> Any:
    try:
        return await work
    except GraphInterrupt:
        # LangGraph starts a resumed node afresh, and matches answers to questions by their order.
        message = "interrupt() under Each, Oracle, Loop or a parallel `for` would repeat work"
        cause = OutputError(f"{message} when it is resumed; pause in a node of its own")
        raise site.failure(cause) from cause


def _as_failure(error: NodeError) -> Failure:
    return Failure(type(error.__cause__).__name__, redact(str(error.__cause__)))


def _items(fan_out: FanOut, values: Values) -> list[Any]:
    found = reach(values[fan_out.over], fan_out.path)
    if isinstance(found, str | bytes | BaseModel) or not isinstance(found, Iterable):
        raise OutputError(
            f"it maps over `{fan_out.written}`, which is no collection: {brief(found)}"
        )
    return _elements(found)


def _elements(collection: Iterable[Any]) -> list[Any]:
    return list(collection.values() if isinstance(collection, Mapping) else collection)


async def _keys(fan_out: FanOut, items: Sequence[Any], site: Site) -> list[Any] | None:
    key = fan_out.key
    if key is None:
        return None
    places: dict[Any, int] = {}
    for place, item in enumerate(items):
        if isinstance(key, Function):
            found = await call_function(site, key, isolated(item))
        else:
            found = reach(item, key)
        if places.setdefault(found, place) != place:
            raise OutputError(
                f"items {places[found]} and {place} of `{fan_out.written}` have the same key, "
                f"{brief(found)}; a duplicate key would lose one result, so no item was run"
            )
    return list(places)
