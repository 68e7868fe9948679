"""What a spec, whose author is not trusted, may do with the tools that it is lent."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from railgraph.core import hints
from railgraph.core.contracts import Contract, MismatchError
from railgraph.core.errors import ConfigError
from railgraph.core.hints import Hint, Namespace
from railgraph.core.names import listed
from railgraph.ir.resources import Resources
from railgraph.pipeline.scope import SealedHome
from railgraph.tools.declaring import Tool, ToolSource
from railgraph.tools.langchain import is_langchain_tool
from railgraph.tools.schemas import validator_of
from railgraph.tools.specs import KEY, ToolSpec


def unwrapped(given: object) -> tuple[list[Tool], Any]:
    """The `Tool`s around a function or a LangChain tool, from the outside in, and that itself."""
    said = []
    while isinstance(given, Tool):
        said.append(given)
        given = given.target
    return said, given


@dataclass(frozen=True, slots=True)
class SpecHome(SealedHome):
    tools: Mapping[str, object]
    """The `Tool`s and LangChain tools that `load_spec` was given, which are no `functions`."""

    def lent(self, resources: Resources | None) -> dict[str, object]:
        """What may be named as a tool. Of those that `load_spec` got, none that a `Tool` wraps."""
        tools = self._tools(resources)
        wrapped = [one.target for said, _ in map(unwrapped, tools) for one in said]
        loaded = {**self.functions, **self.tools}
        bare = {name: one for name, one in loaded.items() if one not in wrapped}
        return {**bare, **(resources.tools if resources else {})}

    def is_gated(self, function: object, resources: Resources | None) -> bool:
        """Whether a provided `Tool` restricts the calls of this function."""
        return any(
            any(_has_checks(one) or one.budget is not None for one in said) and target == function
            for said, target in map(unwrapped, self._tools(resources))
        )

    def _tools(self, resources: Resources | None) -> list[object]:
        return [*self.tools.values(), *(resources.tools.values() if resources else ())]


def is_tool(given: object) -> bool:
    return isinstance(given, Tool | ToolSource) or is_langchain_tool(given)


def _has_checks(tool: Tool) -> bool:
    return bool(tool.approval) or tool.policy is not None


def check_idempotent(own: Tool, provided: Sequence[Tool]) -> None:
    if own.idempotent and provided and not any(one.idempotent for one in provided):
        raise ConfigError("was not provided as idempotent; remove `idempotent`")


def lent_config(
    config: Mapping[str, object],
    provided: Sequence[Tool],
    target: Any,
    spec: ToolSpec,
    arguments: Mapping[str, Hint],
    names: Namespace,
) -> dict[str, object]:
    """A spec's `config`, each value of its type. `spec` is the tool without it."""
    if any(map(_has_checks, provided)):
        # A fixed argument is shown neither to a check nor to the person who approves.
        raise ConfigError("was provided with checks of its arguments; remove `config`")
    closed = config.keys() - arguments.keys()
    if not provided and not is_langchain_tool(target):
        # Other keys can reach only a parameter called `config`, or `**kwargs`.
        closed &= {KEY, *hints.signature(target).parameters, *getattr(target, "keywords", ())}
    if closed:
        raise ConfigError(
            f"does not let a spec set {listed(sorted(closed))}; `config` can fix only the "
            f"arguments that a model would give: {listed(arguments, 20) or 'none'}"
        )
    fixed = dict(config)
    for key in (key for key in config if key in arguments):
        try:
            _check_schema(spec.parameters, key, config[key])
            if not is_langchain_tool(target):  # which parses its arguments itself
                fixed[key] = Contract(arguments[key], names).coerce(config[key])
        except MismatchError as error:
            raise ConfigError(f"cannot take the `{key}` of its config; {error}") from None
    return fixed


def _check_schema(parameters: Mapping[str, Any], key: str, value: Any) -> None:
    for error in validator_of(parameters).iter_errors({key: value}):
        if error.absolute_path:  # the others are about the arguments that the model will add
            raise MismatchError(f"it must meet `{error.validator}: {error.validator_value}`")
