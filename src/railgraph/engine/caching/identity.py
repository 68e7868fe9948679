"""All that decides what a chat model answers: its kind, address, settings and fallbacks."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase

from railgraph.core.libraries import is_users_class, package_of
from railgraph.engine.caching.digests import UnkeyableError
from railgraph.models.local import LocalModel
from railgraph.models.model import OfflineModel

_OBSERVERS = frozenset({"cache", "verbose", "callbacks", "callback_manager", "rate_limiter"})
_OPERATIONAL = _OBSERVERS.union(
    {"name", "tags", "metadata", "profile", "custom_get_token_ids", "max_retries"},
    {"timeout", "request_timeout", "default_request_timeout"},
    {"stream", "streaming", "disable_streaming", "stream_usage"},
)
"""Fields that say how a reply is fetched or reported. Any other counts as a setting."""
_RECORDS = frozenset({"prompts", "_unused", "_overruns"})
"""What the test models note as they are asked."""
_ADDRESS = ("base_url", "organization", "project", "api_key", "_custom_headers", "_custom_query")


def identity_of(chat: Any) -> object:
    """It holds credentials, and is only for hashing."""
    if isinstance(chat, RunnableBindingBase) and not chat.config_factories:
        return identity_of(chat.bound), chat.kwargs, chat.config.get("configurable")
    if isinstance(chat, RunnableWithFallbacks):
        return [*map(identity_of, chat.runnables)], chat.exceptions_to_handle
    if not isinstance(chat, BaseChatModel):
        raise UnkeyableError(f"its model, a `{type(chat).__name__}`, whose settings are not known")
    cls, is_offline = type(chat), isinstance(chat, OfflineModel)
    is_own = is_users_class(cls)
    held = {name: getattr(chat, name) for name in cls.model_fields} | (chat.model_extra or {})
    held |= (chat.__pydantic_private__ or {}) if is_own or is_offline else {}
    if is_own:  # a cached property is worked out from the rest
        held |= {name: one for name, one in vars(chat).items() if not hasattr(cls, name)}
    # The user's own class may read any of its fields.
    left_out = _OBSERVERS if is_own else _OPERATIONAL
    settings = {
        name: _setting(name, one)
        for name, one in sorted(held.items())
        if name not in left_out and not (is_offline and name in _RECORDS)
    }
    told = {name: one for name, one in chat._identifying_params.items() if name not in left_out}
    return cls, settings, told, _weights(chat)


def is_home_made(chat: Any) -> bool:
    """Whether it may keep notes of its calls, or read the run's config, as no provider's does."""
    while isinstance(chat, RunnableBindingBase):
        chat = chat.bound
    return is_users_class(type(chat)) or ".fake" in type(chat).__module__


def _setting(name: str, held: object) -> object:
    if isinstance(held, BaseChatModel | RunnableBindingBase | RunnableWithFallbacks):
        return identity_of(held)
    return _address(held) if "client" in name and _is_connection(held) else held


def _is_connection(held: object) -> bool:
    is_standard = package_of(type(held).__module__) in sys.stdlib_module_names
    return not is_standard and not callable(held) and not is_users_class(type(held))


def _address(client: object) -> list[str]:
    """An SDK takes these from the environment if the model's fields leave them out."""
    found = [getattr(client, name, None) for name in _ADDRESS]
    found += [dict(getattr(client, name, ())) for name in ("headers", "params")]  # of httpx's
    return [str(one) for one in found if not callable(one)]


def _weights(chat: BaseChatModel) -> object:
    """A folder may be trained again in place."""
    if not isinstance(chat, LocalModel) or not (folder := Path(chat.model).expanduser()).is_dir():
        return None
    files = sorted(file for file in folder.resolve().iterdir() if file.is_file())
    return [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
