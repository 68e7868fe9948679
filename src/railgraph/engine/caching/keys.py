"""What makes two calls identical."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
import functools
import pathlib
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from pydantic import BaseModel, SecretBytes, SecretStr

from railgraph.core import hints
from railgraph.core.codec.classes import Declared
from railgraph.core.contracts import Contract
from railgraph.core.libraries import is_users_class, package_of
from railgraph.core.values import within
from railgraph.engine.caching.digests import UnkeyableError, digest
from railgraph.engine.caching.drift import stamp_of
from railgraph.engine.caching.identity import is_home_made
from railgraph.engine.calls import Values, prompt_of
from railgraph.engine.runs import Site
from railgraph.ir.steps import Script, Step, Think
from railgraph.models.model import Model
from railgraph.models.schemas import schema_of
from railgraph.tools.specs import ToolSpec

_FORMAT = 1
"""Raised when railgraph would give another answer to the same call."""
_DATA = (str, bytes, int, float, enum.Enum, decimal.Decimal, uuid.UUID, pathlib.PurePath)
_MORE_DATA = (datetime.date, datetime.time, datetime.timedelta, SecretStr, SecretBytes)
_HOLDERS = (BaseModel, dict, list, tuple, set, frozenset)
_OF_THE_RUN = ("__", "checkpoint_", "thread_id", "langgraph_", "ls_", "lc_")


class Keys:
    """Of one step. Code is hashed for each call, since what it reads may have been changed."""

    def __init__(self, core: Script | Think, step: Step) -> None:
        self._core, self._step = core, step

    def of_script(self, arguments: object, site: Site) -> str:
        script = self._core
        assert isinstance(script, Script)
        functions = script.call, hints.innermost(script.call)
        homes = {package_of(getattr(one, "__module__", None) or "") for one in functions}
        code = script.call, script.is_checked, self._output
        passed = {*map(id, within([arguments]))} if site.resources else set()  # as a flow may
        resources = self._resources(site, [k for k, v in site.resources.items() if id(v) in passed])
        return digest((_FORMAT, code, arguments, resources), homes - {"railgraph"})

    def of_think(self, model: Model, values: Values, site: Site) -> str:
        think, limits = self._core, site.run.settings
        assert isinstance(think, Think)
        asked = stamp_of(model.chat), _prompt(think, values, model), self._schema, self._output
        agent: object = _configurable() if is_home_made(model.chat) else None
        if think.tools:
            tools = [*map(_tool, think.tools)]
            agent = tools, limits.max_turns, limits.max_tool_result, _configurable()
        return digest((_FORMAT, asked, agent, self._resources(site)))

    @functools.cached_property
    def _schema(self) -> object:
        return schema_of(Contract(self._core.output, self._step.names))

    @functools.cached_property
    def _output(self) -> object:
        """With its classes, whose validators and defaults no schema shows."""
        return self._core.output, [*Declared([(self._core.output, self._step.names)]).classes]

    def _resources(self, site: Site, more: Iterable[str] = ()) -> object:
        wanted = {read.key for read in self._step.reads if read.origin == "context"} | {*more}
        found = {name: site.resources[name] for name in sorted(wanted & site.resources.keys())}
        for name, resource in found.items():
            # A client or a session stands for more than its attributes say.
            for held in within([resource]):
                is_data = isinstance(held, (*_DATA, *_MORE_DATA, *_HOLDERS))
                if not (is_data or (dataclasses.is_dataclass(held) and is_users_class(type(held)))):
                    kind = type(held).__name__
                    raise UnkeyableError(f"the resource `{name}`: a `{kind}` is not plain data")
        return found


def _prompt(think: Think, values: Values, model: Model) -> object:
    text = prompt_of(think, values, model, None).text
    assert think.prompt is not None
    template = think.prompt.template
    named = sorted({think.aliases.get(one, one) for one in (*template.variables, *think.appended)})
    used = {name: values[name] for name in named if name in values}
    if not any(isinstance(held, set | frozenset) for held in within(used.values())):
        return text
    # A set is written in another order by each process, so the text counts without its order.
    return repr(template.tree), think.appended, used, "".join(sorted(text))


def _tool(tool: ToolSpec) -> object:
    shown = tool.name, tool.description, tool.parameters
    return shown, tool.invoke, tool.output and tool.output.hint, tool.budget, tool.policies


def _configurable() -> Mapping[str, Any]:
    """A LangChain tool, or a model of the user's own, may learn from this who is asking."""
    config = var_child_runnable_config.get() or {}
    said = {f"{name} in metadata": one for name, one in config.get("metadata", {}).items()}
    given = config.get("configurable", {}) | said
    return {name: given[name] for name in sorted(given) if not name.startswith(_OF_THE_RUN)}
