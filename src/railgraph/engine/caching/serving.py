"""Serves a step's work from the cache."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from railgraph.core.codec import UnreadableError, UnstorableError
from railgraph.core.errors import ConfigError, StorageError
from railgraph.core.journaling import ABSENT
from railgraph.core.settings import Settings
from railgraph.engine.caching.digests import UnkeyableError
from railgraph.engine.caching.drift import in_use
from railgraph.engine.caching.flights import calling_out, turn_at
from railgraph.engine.caching.keys import Keys
from railgraph.engine.caching.samples import sample_key
from railgraph.engine.calls import Values, Work, blamed
from railgraph.engine.runs import Site
from railgraph.engine.tracing.steps import note
from railgraph.ir.steps import Script, Step, Think
from railgraph.models.meter import spending
from railgraph.tools.records import SERVED

if TYPE_CHECKING:
    from railgraph.engine.builder import Shop
    from railgraph.runs.cache import Saved
    from railgraph.runs.database import Database

T = TypeVar("T")


def require_database(settings: Settings, db: Database | None, who: str = "") -> None:
    """`who` is a node that asks for the cache itself."""
    if db is None and (who or settings.cache):
        asker = f"`{who}` has cache=True" if who else "the cache is on"
        raise ConfigError(
            f"{asker}, but there is no run database to keep it in; give `compile` a db=, such as "
            'db="runs.db", or set cache=False'
        )


def cached(core: Script | Think, step: Step, shop: Shop, work: Work) -> Work:
    if shop.db is not None and (isinstance(core, Script) or core.tools):
        work = _announced(work)
    if (cache := StepCache.of(core, step, shop)) is None:
        return work
    wanted: Any = core.model if isinstance(core, Think) else None
    model = shop.models.connect(wanted) if isinstance(core, Think) else None

    def key_of(site: Site, values: Values) -> str:
        if model is not None:
            return cache.keys.of_think(model, values, site)
        taken = [(one.name, values.get(one.name, ABSENT), one.default) for one in core.params]
        return cache.keys.of_script(taken, site)

    async def served(site: Site, values: Values) -> Any:
        if not cache.is_on(site):
            return await work(site, values)

        async def make() -> Any:
            with contextlib.nullcontext() if model is None else in_use(model.chat):
                return await work(site, values)

        key = functools.partial(key_of, site, values)
        return await cache.serve(site, key, make, lambda _: _tools_answered(core, site))

    return served


def _announced(work: Work) -> Work:
    async def announced(site: Site, values: Values) -> Any:
        with calling_out(site):
            return await work(site, values)

    return announced


class StepCache:
    def __init__(self, core: Script | Think, step: Step, db: Database | None) -> None:
        self.keys = Keys(core, step)
        self._is_demanded, self._db = step.cache is True, db

    @classmethod
    def of(cls, core: Script | Think, step: Step, shop: Shop) -> StepCache | None:
        """`None` for a step that no run may cache."""
        require_database(shop.settings, shop.db, step.name if step.cache else "")
        is_safe = step.effect == "none" or (step.effect == "read" and step.cache)
        return cls(core, step, shop.db) if is_safe and step.cache is not False else None

    def is_on(self, site: Site) -> bool:
        return (self._is_demanded or site.run.settings.cache) and site.run.stand_in is None

    async def serve(
        self,
        site: Site,
        key_of: Callable[[], str],
        make: Callable[[], Coroutine[Any, Any, Any]],
        is_whole: Callable[[Any], bool],
    ) -> Any:
        """`is_whole` says whether a copy of the value can stand for all that `make` did."""
        require_database(site.run.settings, db := self._db)
        assert db is not None
        from railgraph.runs import cache  # SQLAlchemy is slow to import

        with blamed(site):
            try:
                key = await sample_key(key_of(), site)
            except UnkeyableError as error:
                key = ""
                self._pass_over(site, f"its key cannot stand for {error}")
        if not key:
            return await make()
        async with turn_at((db.name, key), site) as flight:
            # What a resumed run has begun, it finishes from its own journal.
            if site.recall("reply 1") is ABSENT:
                saved = flight.saved or await _stored(site, lambda: cache.take(db, key))
                if saved is not None and (value := _hit(site, saved)) is not ABSENT:
                    flight.saved = saved
                    return value
            with spending() as spent:
                value = await make()
            if not is_whole(value):
                return value
            tokens = sum(one.total_tokens for one in spent)
            try:
                fresh = flight.saved = cache.Saved(site.run.codec.dumps(value), tokens)
            except UnstorableError as error:
                with blamed(site):
                    self._pass_over(site, f"its output cannot be stored: {error}")
            else:
                await _stored(site, lambda: cache.put(db, key, site.node, fresh))
            return value

    def _pass_over(self, site: Site, reason: str) -> None:
        if self._is_demanded:
            raise ConfigError(f"it has cache=True, but {reason}") from None
        site.emit("cache_skipped", text=reason)


def _hit(site: Site, saved: Saved) -> Any:
    try:
        value = site.run.codec.loads(saved.data)
    except UnreadableError:
        return ABSENT
    note(site, cached=True)
    site.emit("cache_hit", usage=site.meter.record_hit(site.path, saved.tokens))
    return value


async def _stored(site: Site, work: Callable[[], T]) -> T:
    try:
        return await site.driver.block(work)
    except StorageError as error:
        site.run.halt(error)


def _tools_answered(core: Script | Think, site: Site) -> bool:
    """An agent whose tool was down says so in its answer, which is then a failure too."""
    if not (isinstance(core, Think) and core.tools):
        return True
    calls = [*site.run.tool_calls.values()]
    return all(call.status in SERVED for call in calls if call.path == site.path)
