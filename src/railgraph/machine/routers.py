"""The nodes that choose the next node, and write nothing."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from railgraph.core.contracts import brief
from railgraph.core.drivers import Driver, TaskDriver, ThreadDriver, finish
from railgraph.core.errors import ConfigError, InputError
from railgraph.core.names import bare_text
from railgraph.core.settings import Settings
from railgraph.ir.machines import Intents
from railgraph.machine.nodes import BaseNode, Named, name_of
from railgraph.search.classifier import Classifier, Route
from railgraph.search.embedding import EmbedderLike

if TYPE_CHECKING:
    from railgraph.models.resolve import Models

Predicate = str | Callable[[Any], object]
"""A function of the state that returns a `bool`, or its name."""


class DeterministicRouter(BaseNode):
    """Goes to the target of the first rule that holds, or else to `default`."""

    def __init__(
        self,
        name: str,
        *,
        rules: Sequence[tuple[Predicate, Named]],
        default: Named | None = None,
    ) -> None:
        super().__init__(name, sys._getframe(1))
        if not isinstance(rules, list | tuple) or not all(map(_is_pair, rules)):
            raise ConfigError(f"rules= is a list of (function, target), not {brief(rules)}")
        self.rules = tuple((test, name_of(to, "a rule's target")) for test, to in rules)
        self.default = None if default is None else name_of(default, "default=")


class SemanticRouter(BaseNode):
    """Goes to the route that the field `text` is about, or to `fallback` when it is unsure.

    It compares words, or meanings if it has an `embedder`. `model` is asked only in doubt.
    """

    def __init__(
        self,
        name: str,
        *,
        text: str = "text",
        routes: Mapping[Any, Route | str],
        fallback: Named,
        model: object = None,
        embedder: EmbedderLike | None = None,
    ) -> None:
        super().__init__(name, sys._getframe(1))
        if not isinstance(text, str):
            raise ConfigError(f"text= is the name of a field, not {brief(text)}")
        is_mapping = isinstance(routes, Mapping) and bool(routes)
        if not is_mapping or not all(isinstance(one, Route | str) for one in routes.values()):
            raise ConfigError(f"routes= maps each target to a Route(...), unlike {brief(routes)}")
        known = {
            name_of(target, "a route's target"): Route(one) if isinstance(one, str) else one
            for target, one in routes.items()
        }
        if len(known) < len(routes):
            raise ConfigError(f"two routes of `{name}` have the same target")
        classifier = Classifier(known, embedder)
        otherwise = name_of(fallback, "fallback=")
        self._intents = Intents(bare_text(text), known, otherwise, classifier, model)

    def classify(self, text: str) -> str:
        """The name of the route, or of the fallback."""
        return finish(self._classify(text, ThreadDriver(1)))

    async def aclassify(self, text: str) -> str:
        """`classify`, on the running event loop."""
        with contextlib.closing(TaskDriver(1)) as driver:
            return await self._classify(text, driver)

    async def _classify(self, text: str, driver: Driver) -> str:
        if not isinstance(text, str):
            raise InputError(f"`{self.name}` classifies text, not {brief(text)}")
        intents = self._intents
        if intents.model is None:
            judged = await driver.block(functools.partial(intents.classifier.judge, text))
            return intents.fallback if judged.route is None else judged.route
        from railgraph.engine.machines.choosing import choose
        from railgraph.router.filling import LoneCaller

        wanted: Any = intents.model
        model = await driver.block(lambda: self._models.connect(wanted))
        return str((await choose(intents, text, model, LoneCaller(driver))).next)

    @functools.cached_property
    def _models(self) -> Models:
        from railgraph.models.resolve import Models

        models = Models(None, Settings.load(self._home.folder, Path.cwd()))
        wanted: Any = self._intents.model
        if problem := models.problem(wanted):
            raise ConfigError("; ".join(problem))
        return models


def _is_pair(rule: object) -> bool:
    return isinstance(rule, list | tuple) and len(rule) == 2
