"""A hash of a graph's prompts, models and code, so that a run is reused only by the same graph."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import types
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableBinding, RunnableWithFallbacks
from pydantic import TypeAdapter

from railgraph.core.libraries import is_ours, is_users, is_users_class, package_of
from railgraph.core.source import Source
from railgraph.core.templates import Template
from railgraph.engine.caching.digests import UnkeyableError, digest
from railgraph.engine.caching.drift import stamp_of
from railgraph.engine.caching.reaching import cells_of, reached
from railgraph.engine.graph import Builder, Graph
from railgraph.engine.plans import Plan
from railgraph.ir.contents import models_in
from railgraph.ir.flow.blocks import Flow
from railgraph.ir.steps import Program, Prompt
from railgraph.models.resolve import Models
from railgraph.pipeline.parts import Home
from railgraph.search.classifier import Classifier

_CHATS = (BaseChatModel, RunnableBinding, RunnableWithFallbacks)
_NAMESPACES = ("names", "_names")


def version_of(plan: Plan, context: object) -> str:
    """It connects to the models, so a missing key shows before any run."""
    wanted: list[Any] = [*models_in(plan.program)]
    chats = [plan.models.connect(one).chat for one in wanted if not plan.models.problem(one)]
    limits = plan.settings.max_turns, plan.settings.max_tool_result, plan.settings.max_model_calls
    return stamp(plan.fingerprint, plan.program, chats, limits, context)


def stamp(*values: object) -> str:
    whole = hashlib.blake2b(digest_size=16)
    for part in _parts(values, {}):
        text = part.template._text if isinstance(part, Prompt) else part
        whole.update(text.encode(errors="surrogatepass") + b"\0")
    return whole.hexdigest()


def named_prompts(program: Program) -> dict[str, str]:
    """Those that `compile(prompts=...)` can replace."""
    found = (part for part in _parts(program, {}) if isinstance(part, Prompt))
    return {
        one.label: one.template._text for one in found if one.label not in ("", one.source.file)
    }


def _parts(root: object, seen: dict[int, tuple[int, object]]) -> Iterator[str | Prompt]:
    pending = [root]
    while pending:
        value = pending.pop()
        if type(value) in (str, int, float, bool, types.NoneType):
            yield repr(value)
        elif isinstance(value, Prompt):
            yield value
        elif id(value) in seen and not isinstance(value, tuple):
            yield f"again {seen[id(value)][0]}"
        elif not isinstance(value, Source | Home):
            if not isinstance(value, tuple):  # whether equal ones are shared is left to chance
                seen[id(value)] = len(seen), value
            inner = _inside(value)
            yield f"{type(value).__name__} of {len(inner)}"
            pending += inner


def _inside(value: Any) -> list[Any]:
    """The cache's digest sees to the user's code and data, wherever it can read all of them."""
    if type(value) in (list, tuple):
        return [*value]
    if type(value) in (dict, types.MappingProxyType):
        return [*value.items()]
    if isinstance(value, Flow):  # its blocks are made from these, and hold addresses
        return [value.functions, value.owners]
    if isinstance(value, Template):
        return [value._text]
    if isinstance(value, Builder) and value.plan is not None:
        return [value.plan.program, value.plan.models]
    if isinstance(value, Graph):
        return [value.builder]
    if isinstance(value, Models):
        return [value._given]
    if isinstance(value, TypeAdapter):  # its schema holds addresses
        return [value._type]
    if isinstance(value, Classifier):
        return [value._routes, value._embedder]
    if isinstance(value, _CHATS):
        with contextlib.suppress(UnkeyableError):
            return [stamp_of(value)]
        return [uuid.uuid4().hex]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.FunctionType) and is_ours(value.__code__.co_filename):
        return [value.__qualname__, cells_of(value)]
    if not isinstance(value, type) and _comes_from(type(value), "railgraph"):
        return [type(value), _attributes(value)]
    with contextlib.suppress(UnkeyableError):
        return [digest(value)]
    return _readable(value)


def _readable(value: Any) -> list[Any]:
    """Of what holds a client, a connection or the like: all but that."""
    if isinstance(value, types.FunctionType):
        if not is_users(value.__code__.co_filename):
            return [value.__qualname__, cells_of(value)]
        read = dict(reached(value, lambda module: is_users(getattr(module, "__file__", "") or "")))
        return [digest(value.__code__), value.__defaults__, value.__kwdefaults__, read]
    if isinstance(value, type):
        own = {k: v for k, v in vars(value).items() if callable(v) or not k.startswith("__")}
        return [value.__bases__, own]
    if isinstance(value, types.ModuleType):
        return [{k: v for k, v in vars(value).items() if not k.startswith("__")}]
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        return [*value.items()] if isinstance(value, Mapping) else [*value]
    if isinstance(value, property | functools.cached_property | staticmethod | classmethod):
        return [getattr(value, name, None) for name in ("fget", "func", "__func__")]
    cls = type(value)
    is_open = is_users_class(cls) or _comes_from(cls, "langchain_core", "langgraph", "functools")
    return [cls, _attributes(value), getattr(value, "__wrapped__", None)] if is_open else []


def _comes_from(cls: type, *packages: str) -> bool:
    return any(package_of(base.__module__) in packages for base in cls.__mro__)


def _attributes(value: object) -> Mapping[str, object]:
    cls = type(value)
    slots = (name for base in cls.__mro__ for name in vars(base).get("__slots__", ()))
    return {
        name: getattr(value, name, None)
        for name in (*slots, *getattr(value, "__dict__", ()))
        if name not in _NAMESPACES
        and not name.startswith("__")
        and not isinstance(getattr(cls, name, None), functools.cached_property)
    }
