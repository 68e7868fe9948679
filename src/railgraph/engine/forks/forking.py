"""`fork`: stores a new run with a part of another's journal, and resumes it."""

from __future__ import annotations

from typing import Any, Unpack, cast

from railgraph.core.contracts import brief
from railgraph.core.drivers import TaskDriver
from railgraph.core.errors import ConfigError, EffectError
from railgraph.core.handles import Handle
from railgraph.core.journaling import ABSENT
from railgraph.core.settings import Settings
from railgraph.engine.graph import Compiled
from railgraph.engine.results import Result
from railgraph.engine.running import ResumeOptions, aresume, checked_graph, resume


class ForkOptions(ResumeOptions, total=False):
    value: object
    fork_id: str | None
    repeat_effects: bool


def fork(
    graph: Compiled, run_id: str, step: str | Handle[Any], **options: Unpack[ForkOptions]
) -> Result:
    """A new run that is a stored one up to `step`, and goes on from there. That one stays whole.

    With `value`, the step has that output; without, it runs again. If an effect might be repeated,
    this raises `EffectError` before anything is stored, unless `repeat_effects` is true.
    """
    return resume(graph, _stored(graph, run_id, step, options), **_rest(options))


async def afork(
    graph: Compiled, run_id: str, step: str | Handle[Any], **options: Unpack[ForkOptions]
) -> Result:
    """`fork`, on the running event loop."""
    made = await TaskDriver(1).block(lambda: _stored(graph, run_id, step, options))
    return await aresume(graph, made, **_rest(options))


def _stored(graph: Compiled, run_id: str, step: str | Handle[Any], options: ForkOptions) -> str:
    from railgraph.engine.forks.plans import plan_fork  # SQLAlchemy is slow to import

    graph = checked_graph(graph, options, [*ForkOptions.__annotations__])
    name = step.name if isinstance(step, Handle) else step
    if not isinstance(run_id, str) or not isinstance(name, str):
        raise ConfigError(f"fork takes the id of a run and a step, not {brief((run_id, step))}")
    graph.plan.intake.resources(options.get("context"))
    graph.plan.settings.updated(
        **{name: held for name, held in options.items() if name in Settings.model_fields}
    )
    planned = plan_fork(graph, run_id, name, options.get("value", ABSENT))
    if planned.effects and not options.get("repeat_effects"):
        raise EffectError(planned.warning("Give repeat_effects=True to go on."), planned.effects)
    return planned.store(options.get("fork_id"))


def _rest(options: ForkOptions) -> ResumeOptions:
    rest = {k: v for k, v in options.items() if k in ResumeOptions.__annotations__}
    return cast(ResumeOptions, rest)
