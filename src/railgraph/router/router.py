"""`SchemaRouter`: the public face of the registry, the planner and the gate."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar, get_args

from railgraph.core.contracts import brief
from railgraph.core.drivers import Driver, TaskDriver, ThreadDriver, finish
from railgraph.core.errors import ConfigError, InputError
from railgraph.core.hints import local_types
from railgraph.core.names import listed, suggest
from railgraph.router import execution, planning
from railgraph.router.choosing import matches
from railgraph.router.errors import DeniedError
from railgraph.router.functions import of_function, of_schema
from railgraph.router.guarding import Guard
from railgraph.router.policy import ExecutionPolicy, Judge, objection
from railgraph.router.records import (
    Match,
    Plan,
    RequestLike,
    RunConfig,
    ToolResult,
    as_config,
    as_plan,
    as_request,
)
from railgraph.router.registry import Endpoint, Registry
from railgraph.router.searching import Catalogue
from railgraph.router.sources import CALL, Listing, Operation
from railgraph.search.embedding import EmbedderLike
from railgraph.tools.declaring import ToolEffect, ToolSource, name_of
from railgraph.tools.specs import Terms, ToolSpec

if TYPE_CHECKING:
    from railgraph.models.resolve import ModelLike

F = TypeVar("F")


class SchemaRouter(ToolSource):
    """Finds the endpoint that a request means, and calls it through the tool gate.

    `approve` is asked about each write, and about each call that a rule asks about. `embedder` adds
    search by meaning. `model` reads missing arguments from the query. A tool that is added under a
    name in use takes the place of the old one, whose plans are then refused.
    """

    def __init__(
        self,
        policy: ExecutionPolicy | None = None,
        approve: Judge | None = None,
        embedder: EmbedderLike | None = None,
        model: ModelLike | None = None,
    ) -> None:
        if not isinstance(policy, ExecutionPolicy | None):
            raise ConfigError(f"policy must be an ExecutionPolicy, not {brief(policy)}")
        if approve is not None and not callable(approve):
            raise ConfigError(f"approve must be a function of the call, not {brief(approve)}")
        self._registry = Registry(embedder)
        self._guard = Guard(self._registry, policy or ExecutionPolicy(), approve)
        self._fill: planning.Filler | None = None
        if model is not None:
            from railgraph.router.filling import ModelFiller

            self._fill = ModelFiller(model)

    def add_function(
        self,
        fn: F,
        effect: ToolEffect | None = None,
        *,
        name: str | None = None,
        description: str | None = None,
        idempotent: bool = False,
    ) -> F:
        """Add a function or a LangChain tool. With no `effect` it counts as a write."""
        if name is None:
            name = name_of(fn)
            if _home(self._registry.origin(name) or fn) != _home(fn):
                raise ConfigError(
                    f"there is a tool `{name}` from another module or class; pass `name`"
                )
        with _about(name):
            if name == "<lambda>":
                raise ConfigError("has no name of its own; pass `name`")
            operation = of_function(name, fn, local_types(sys._getframe(1)))
            self._add_one(name, operation, fn, description, effect, idempotent)
        return fn

    def add_tool(
        self,
        name: str,
        description: str,
        parameters: Mapping[str, Any] | None,
        invoke: Callable[..., object] | None = None,
        output: Mapping[str, Any] | None = None,
        effect: ToolEffect | None = None,
        *,
        idempotent: bool = False,
    ) -> None:
        """Add a tool by its JSON Schema. With no `invoke` it can be planned for, but not run."""
        with _about(name):
            operation = of_schema(parameters, invoke, output)
            self._add_one(name, operation, invoke, description, effect, idempotent)

    def add_openapi(
        self,
        source: str | os.PathLike[str] | Mapping[str, Any],
        name: str | None = None,
        *,
        base_url: str | None = None,
        headers: Mapping[str, str] | None = None,
        credentials: Mapping[str, str | tuple[str, str]] | None = None,
        effects: Mapping[str, ToolEffect] | None = None,
        max_response: int = 10_000_000,
        validate_output: bool = True,
        remote_refs: bool = False,
    ) -> None:
        """Add an endpoint for each operation of an OpenAPI document: a path, a URL or a dict.

        `credentials` is keyed by the document's security schemes. `effects` corrects what the
        method says of an operation, such as a POST that only searches.
        """
        from railgraph.router.openapi.loading import load_openapi

        name, labels = self._name(name, "api"), _labels(effects)
        listing = load_openapi(
            source,
            base_url=base_url,
            headers=headers,
            credentials=credentials,
            max_response=max_response,
            validate_output=validate_output,
            remote_refs=remote_refs,
        )
        self._add_many(name, listing, object(), labels)

    def add_mcp(
        self,
        server: str | Sequence[str],
        name: str | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        effects: Mapping[str, ToolEffect] | None = None,
        trust_hints: bool = False,
        timeout: float = 30.0,
        max_response: int = 10_000_000,
    ) -> None:
        """Add an endpoint for each tool of an MCP server: a URL, or a command as a list.

        Each counts as a write, unless `effects` or, with `trust_hints`, the server says otherwise.
        """
        from railgraph.router.mcp.loading import load_mcp

        name = self._name(name, "mcp")
        registry, origin, labels = self._registry, object(), _labels(effects)
        listing = load_mcp(
            server,
            lambda changed: registry.update(name, changed, origin, labels),
            headers=headers,
            env=env,
            cwd=cwd,
            trust_hints=trust_hints,
            timeout=timeout,
            max_response=max_response,
        )
        self._add_many(name, listing, origin, labels)

    def remove(self, name: str) -> None:
        """Take a tool away, with all its endpoints."""
        _check_name(name)
        if not self._registry.remove(name):
            hint = suggest(name, self._registry.listings, "the tools are")
            raise ConfigError(f"there is no tool {brief(name)}; {hint}")

    @property
    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(*one.key, one.effect, one.spec.description, one.spec.parameters)
            for one in self._registry.entries()
        ]

    @property
    def unsupported(self) -> dict[tuple[str, str], str]:
        """Why each operation that is no endpoint was left out, by its tool and its name."""
        listings = self._registry.listings.items()
        return {(t, name): why for t, one in listings for name, why in one.unsupported.items()}

    def search(self, query: str, k: int = 5) -> list[Match]:
        """At most `k` endpoints, the best first."""
        if not isinstance(query, str):
            raise InputError(f"a query is text, not {brief(query)}")
        if type(k) is not int or k < 0:
            raise InputError(f"k must be a whole number, not {brief(k)}")
        return [match for _, match in matches(self._registry, query, k)]

    def plan(self, request: RequestLike) -> Plan:
        """The call that the request means. Nothing is run."""
        return finish(self._plan(request, ThreadDriver(1)))

    def execute(
        self, plan: Plan | Mapping[str, Any] | str, config: RunConfig | None = None
    ) -> list[ToolResult]:
        """Run a plan, or its dict or JSON, if the gate lets it through."""
        return finish(self._execute(plan, config, ThreadDriver(1)))

    def invoke(self, request: RequestLike, config: RunConfig | None = None) -> list[ToolResult]:
        """`plan`, and then `execute`."""
        return finish(self._invoke(request, config, ThreadDriver(1)))

    async def asearch(self, query: str, k: int = 5) -> list[Match]:
        with contextlib.closing(TaskDriver(1)) as driver:
            return await driver.block(lambda: self.search(query, k))

    async def aplan(self, request: RequestLike) -> Plan:
        with contextlib.closing(TaskDriver(1)) as driver:
            return await self._plan(request, driver)

    async def aexecute(
        self, plan: Plan | Mapping[str, Any] | str, config: RunConfig | None = None
    ) -> list[ToolResult]:
        with contextlib.closing(TaskDriver(1)) as driver:
            return await self._execute(plan, config, driver)

    async def ainvoke(
        self, request: RequestLike, config: RunConfig | None = None
    ) -> list[ToolResult]:
        with contextlib.closing(TaskDriver(1)) as driver:
            return await self._invoke(request, config, driver)

    def close(self) -> None:
        """Close the connections, and stop the MCP servers that the router started."""
        with contextlib.ExitStack() as closing:
            for listing in self._registry.listings.values():
                closing.callback(listing.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def _search_tool(self, terms: Terms) -> ToolSpec:
        return Catalogue(self._guard, terms).search_tool()

    async def _plan(self, given: RequestLike, driver: Driver, *, will_run: bool = False) -> Plan:
        request = as_request(given)
        choice, arguments = await driver.block(lambda: planning.chosen(self._registry, request))
        # No token is spent on the arguments of a call that cannot be allowed.
        is_barred = will_run and self._fill and planning.is_incomplete(choice.entry, arguments)
        if is_barred and (reason := objection(self._guard.policy, choice.entry)):
            lead = f"{choice.entry} was not called: the policy does not allow this call"
            raise DeniedError(f"{lead}: {reason}")
        return await planning.completed(choice, arguments, request, self._fill, driver)

    async def _execute(self, plan: object, config: object, driver: Driver) -> list[ToolResult]:
        return [await execution.execute(self._guard, as_plan(plan), as_config(config), driver)]

    async def _invoke(
        self, request: RequestLike, config: object, driver: Driver
    ) -> list[ToolResult]:
        config = as_config(config)
        return await self._execute(await self._plan(request, driver, will_run=True), config, driver)

    def _name(self, given: str | None, default: str) -> str:
        if given is None and default in self._registry.listings:
            raise ConfigError(f"there is a tool `{default}` already; pass `name`")
        _check_name(name := default if given is None else given)
        return name

    def _add_one(
        self,
        name: str,
        operation: Operation,
        origin: object,
        description: str | None,
        effect: ToolEffect | None,
        idempotent: bool,
    ) -> None:
        if not isinstance(description, str | None):
            raise ConfigError(f"needs text for `description`, not {brief(description)}")
        if not isinstance(idempotent, bool):
            raise ConfigError(f"needs True or False for `idempotent`, not {brief(idempotent)}")
        description = operation.spec.description if description is None else description
        spec = replace(operation.spec, description=description, idempotent=idempotent)
        effects = _effects({} if effect is None else {CALL: effect}, [CALL])
        self._registry.put(name, Listing([replace(operation, spec=spec)]), origin, effects)

    def _add_many(
        self, name: str, listing: Listing, origin: object, effects: Mapping[str, ToolEffect]
    ) -> None:
        try:
            with _about(name):
                known = [*(one.spec.name for one in listing.operations), *listing.unsupported]
                self._registry.put(name, listing, origin, _effects(effects, known))
        except BaseException:
            listing.close()
            raise
        if lost := listing.unsupported:
            message = f"`{name}` has operations that cannot be called: {listed(lost)}"
            warnings.warn(f"{message}; `router.unsupported` says why", stacklevel=3)


@contextlib.contextmanager
def _about(name: str) -> Iterator[None]:
    _check_name(name)
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"the tool `{name}` {error}") from None


def _home(code: object) -> object:
    function = getattr(code, "func", code)
    owner = type(getattr(function, "__self__", None))
    return getattr(function, "__module__", None), owner.__qualname__


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not name.strip():
        raise ConfigError(f"a tool's name is any text that is not empty, not {brief(name)}")


def _labels(effects: Mapping[str, ToolEffect] | None) -> dict[str, ToolEffect]:
    if not isinstance(effects, Mapping | None):
        raise ConfigError(f"`effects` is a dict from endpoints to effects, not {brief(effects)}")
    return dict(effects or {})


def _effects(given: Mapping[str, ToolEffect], known: Sequence[str]) -> dict[str, ToolEffect]:
    for name, effect in given.items():
        if effect not in get_args(ToolEffect):
            raise ConfigError(
                f'needs "read", "write" or "destructive" as an effect, not {brief(effect)}'
            )
        if name not in known:
            raise ConfigError(f"has no endpoint `{name}`; {suggest(name, known, 'it has')}")
    return dict(given)
