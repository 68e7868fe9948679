"""Finds the model that a node means, and connects to it."""

from __future__ import annotations

import importlib.util
import os
import re
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import TypeAlias

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable

from railgraph.core.errors import ConfigError
from railgraph.core.limit import Limit
from railgraph.core.names import near_misses, suggest
from railgraph.core.secrets import redact
from railgraph.core.settings import Settings
from railgraph.models import clients, marks
from railgraph.models.local import DEFAULT_MODEL, LocalModel
from railgraph.models.model import Chat, Model
from railgraph.models.pacing import Pace

__all__ = ["Model", "ModelLike", "Models"]

ModelLike: TypeAlias = str | BaseChatModel | Chat

_DEFAULT = "default"
_MOST_BORROWED = 16
_PER_MODEL = ("model_concurrency", "requests_per_minute", "tokens_per_minute")
_EXTRAS = {"langchain_openai": "openai", "langchain_anthropic": "anthropic"}
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_FORMS = 'write "provider:name", "local" or "local:<hub id or folder>", or pass a chat model.'

IN_PLACE_OF_ALL: ContextVar[Model | None] = ContextVar("railgraph_only_model", default=None)
"""What is compiled while this is set gets this model for every other, and makes no client."""


class Models:
    """The models of one compiled graph. Its runs share them, and so share their limits."""

    def __init__(
        self, given: Mapping[str, ModelLike] | ModelLike | None, settings: Settings
    ) -> None:
        if given is None:
            given = {}
        self._given = dict(given) if isinstance(given, Mapping) else {_DEFAULT: given}
        self._settings = settings
        self._connected: dict[object, tuple[ModelLike, Model]] = {}
        self._borrowed: dict[int, tuple[ModelLike, Model]] = {}
        self._paces = weakref.WeakValueDictionary[object, Pace]()
        self._wanted: set[str] = set()
        self._lock = threading.Lock()
        self._only = IN_PLACE_OF_ALL.get()

    def or_own(self, own: Models | None) -> Models:
        """Those of a member, which has its own if it was compiled before."""
        return own if own is not None and self._only is None else self

    def problem(self, wanted: ModelLike | None) -> tuple[str, str] | None:
        """A message and a hint if `wanted` names no usable model. No client is made."""
        if self._only is not None:
            return None
        self._wanted.add(_name(wanted))
        found = self._find(wanted)
        if found is None:
            return self._unassigned(wanted if isinstance(wanted, str) else _DEFAULT)
        if isinstance(found, str):
            return _problem_of_spec(found)
        if isinstance(found, Runnable):
            return None
        kind = (
            f"the class `{found.__name__}`"
            if isinstance(found, type)
            else f"a `{type(found).__name__}`"
        )
        return f"{kind} is not a chat model", _FORMS

    def connect(self, wanted: ModelLike | None) -> Model:
        if self._only is not None:
            return self._only
        found = self._find(wanted)
        with self._lock:
            if (key := _identity(found)) not in self._connected:
                if problem := self.problem(wanted):
                    raise ConfigError("; ".join(problem))
                assert found is not None
                # Holding `found` keeps its id from passing to another object.
                self._connected[key] = found, self._connect(found)
            return self._connected[key][1]

    def borrow(self, given: ModelLike) -> Model:
        """`connect` for the model of a run's context. A server may make one for each request."""
        if isinstance(given, str) or self._only is not None:
            return self.connect(given)
        with self._lock:
            if id(given) in self._connected:
                return self._connected[id(given)][1]
            if problem := self.problem(given):
                raise ConfigError(f"the context's `model`: {'; '.join(problem)}")
            held = self._borrowed.pop(id(given), None) or (given, self._connect(given))
            self._borrowed[id(given)] = held
            if len(self._borrowed) > _MOST_BORROWED:
                del self._borrowed[next(iter(self._borrowed))]
            return held[1]

    def stray_limits(self) -> Iterator[str]:
        """A warning for each key of a limit that names no tier or model known so far."""
        tiers = {_DEFAULT, *self._wanted, *self._given, *self._settings.models}
        known = tiers | {_name(self._find(tier)) for tier in tiers}
        if self._only or (self._wanted <= {_DEFAULT} and self._find(None) is None):
            return  # the models, if there are any, come with each run's context
        for setting in _PER_MODEL:
            stated = getattr(self._settings, setting)
            for key in () if isinstance(stated, int) else stated:
                if _identity(key) not in map(_identity, known):
                    hint = suggest(key, sorted(known), "its tiers and models are")
                    yield f"`{key}` in {setting} names no model of this pipeline; {hint}"

    def _find(self, wanted: ModelLike | None) -> ModelLike | None:
        tier = _DEFAULT if wanted is None else wanted
        if not isinstance(tier, str):
            return tier
        candidates = (
            self._given.get(tier),
            tier if _is_spec(tier) else None,
            self._given.get(_DEFAULT),
            os.environ.get(variable_of(tier), "").strip() or None,
            os.environ.get("RAILGRAPH_MODEL", "").strip() or None,
            self._settings.models.get(tier),
            self._settings.model,
            self._settings.models.get(_DEFAULT),
        )
        return next((candidate for candidate in candidates if candidate is not None), None)

    def _unassigned(self, tier: str) -> tuple[str, str]:
        if tier == _DEFAULT:
            return (
                "no default model is set",
                'pass `models={"default": ...}` to `compile`, set RAILGRAPH_MODEL, or set `model` '
                'in [tool.railgraph]; "local" needs no API key.',
            )
        close = next(near_misses(tier, [*self._given, *self._settings.models, "local"]), None)
        return (
            f"no model is set for the tier `{tier}`",
            (f"did you mean `{close}`? Otherwise " if close else "")
            + f'pass `models={{"{tier}": ...}}` to `compile`, or set {variable_of(tier)} or '
            'RAILGRAPH_MODEL, for example to "local".',
        )

    def _connect(self, found: ModelLike) -> Model:
        settings = self._settings
        chat = clients.prepared(
            _client(found) if isinstance(found, str) else found, settings.timeout
        )
        name = found if isinstance(found, str) else clients.name_of(chat)
        dialect = clients.dialect_of(chat)

        def lowest(stated: int | Mapping[str, int]) -> int | None:
            if isinstance(stated, int):
                return stated
            keys = (k for k in stated if k == name or _identity(self._find(k)) == _identity(found))
            return min((stated[key] for key in keys), default=None)

        # Two objects for one model, say with two temperatures, draw on one limit at the provider.
        account = clients.account_of(chat)
        pace = Pace() if account is None else self._paces.setdefault(account, Pace())
        pace.restrict(lowest(settings.requests_per_minute), lowest(settings.tokens_per_minute))
        (seller := clients.seller_of(chat)).load_prices()
        return Model(
            name=name,
            chat=chat,
            dialect=dialect,
            limit=Limit(lowest(settings.model_concurrency) or (1 if dialect == "local" else 64)),
            timeout=settings.timeout,
            retries=settings.retries,
            secrets=tuple(clients.secrets_of(chat)),
            pace=pace,
            prefixes=marks.prefixes_for(chat, dialect) if settings.prompt_cache else None,
            seller=seller,
        )


def _is_spec(text: str) -> bool:
    return text == "local" or ":" in text


def _name(model: object) -> str:
    if isinstance(model, Runnable):
        return clients.name_of(model)
    return model if isinstance(model, str) else _DEFAULT


def variable_of(tier: str) -> str:
    return f"RAILGRAPH_MODEL_{re.sub(r'[^A-Z0-9]', '_', tier.upper())}"


def _identity(found: object) -> object:
    if not isinstance(found, str):
        return id(found)
    return f"local:{DEFAULT_MODEL}" if found == "local" else found


def _problem_of_spec(spec: str) -> tuple[str, str] | None:
    provider, _, name = spec.partition(":")
    if spec != "local" and not (provider and name.strip()):
        return redact(f"`{spec}` does not name a model"), _FORMS
    if provider == "local":
        if name and not _HUB_ID.fullmatch(name) and not Path(name).expanduser().is_dir():
            return f"`{name}` is neither a folder nor a Hugging Face id", _FORMS
        return _missing(spec, "mistralrs", "local") or _missing(spec, "huggingface_hub", "local")
    # `init_chat_model` has no public way to ask about a provider short of making its client.
    from langchain.chat_models import base

    providers = getattr(base, "_BUILTIN_PROVIDERS", None)
    if providers is None:
        return None
    if provider not in providers:
        hint = suggest(provider, ["local", *providers], "the providers are")
        return f"`{provider}` in `{spec}` is not a known provider", hint
    package = providers[provider][0].partition(".")[0]
    return _missing(spec, package, _EXTRAS.get(package))


def _missing(spec: str, package: str, extra: str | None) -> tuple[str, str] | None:
    if importlib.util.find_spec(package) is not None:
        return None
    name = package.replace("_", "-")
    command = (
        f'`pip install ".[{extra}]"` in a checkout of railgraph'
        if extra
        else f"`pip install {name}`"
    )
    return f"the model `{spec}` needs the package `{name}`", f"run {command}."


def _client(spec: str) -> Chat:
    provider, _, name = spec.partition(":")
    if provider == "local":
        return LocalModel(model=name or DEFAULT_MODEL)
    from langchain.chat_models import init_chat_model

    try:
        chat = init_chat_model(spec)
        if not clients.lacks_credentials(chat):
            return chat
        reason = "there is no API key; set ANTHROPIC_API_KEY"
    except Exception as error:
        reason = redact(str(error))
    raise ConfigError(f"the model `{spec}` cannot be set up: {reason}")
