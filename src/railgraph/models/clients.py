"""Prepares a user's chat model for railgraph's calls, on a copy, and finds what it is."""

from __future__ import annotations

import asyncio
import functools
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import var_child_runnable_config
from pydantic import SecretStr

from railgraph.core.secrets import secrets_in
from railgraph.models.local import LocalModel
from railgraph.models.model import Chat, Dialect, OfflineModel
from railgraph.models.prices import Seller

_SETTINGS = ("temperature", "top_p", "max_tokens", "seed")
_ADDRESSES = (
    *("openai_api_base", "anthropic_api_url", "base_url"),
    *("azure_endpoint", "deployment_name", "region_name"),
)

_home_loops = weakref.WeakKeyDictionary[object, weakref.ref[asyncio.AbstractEventLoop]]()


def prepared(chat: Any, timeout: float) -> Any:
    """`chat` without its SDK's own retries, which would multiply ours and hold the slots.

    The SDK gets the timeout too, so that a request that was given up is also hung up.
    """
    return with_members(chat, lambda member: _prepared(member, timeout))


def with_members(chat: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of `chat` in which each of its `members` is changed."""
    if isinstance(chat, RunnableBindingBase):
        return chat.model_copy(update={"bound": with_members(chat.bound, change)})
    if isinstance(chat, RunnableWithFallbacks):
        first, *others = (with_members(member, change) for member in chat.runnables)
        return chat.model_copy(update={"runnable": first, "fallbacks": others})
    return change(chat)


def _prepared(chat: Any, timeout: float) -> Any:
    dialect = _dialect(chat)
    if dialect not in ("openai", "anthropic"):
        return chat
    own_timeout = chat.request_timeout if dialect == "openai" else chat.default_request_timeout
    # A second later than ours, so that the two do not race to report it.
    options = {"max_retries": 0} | ({"timeout": timeout + 1} if own_timeout is None else {})
    changes: dict[str, Any] = {"max_retries": 0}
    # Both are off behind a custom URL: a stream would go uncounted, and a broken one look whole.
    for name in ("stream_usage", "require_finish_signal"):
        if name not in chat.model_fields_set or getattr(chat, name) is None:
            changes[name] = True
    if dialect == "openai":
        for root, part in (("root_client", "client"), ("root_async_client", "async_client")):
            if (client := getattr(chat, root)) is not None:
                changes[root] = client.with_options(**options)
                changes[part] = changes[root].chat.completions
        copy = chat.model_copy(update=changes)
        vars(copy)["_create_chat_result"] = functools.partial(_read_reply, chat)
        return copy
    copy = chat.model_copy(update=changes)
    for cached in ("_client", "_async_client"):
        vars(copy)[cached] = getattr(copy, cached).with_options(**options)
    return copy


def _read_reply(chat: Any, response: Any, *more: Any, **named: Any) -> Any:
    """LangChain raises, and loses the reply, if a call's arguments are JSON but no object."""
    for choice in getattr(response, "choices", None) or ():
        for call in getattr(choice.message, "tool_calls", None) or ():
            text = getattr(getattr(call, "function", None), "arguments", None)
            if isinstance(text, str) and text.strip() and not text.lstrip().startswith("{"):
                call.function.arguments = f"({text})"
    return chat._create_chat_result(response, *more, **named)


def dialect_of(chat: Chat) -> Dialect:
    dialects = {_dialect(member) for member in members(chat)}
    return dialects.pop() if len(dialects) == 1 else "other"


def name_of(chat: Chat) -> str:
    first = next(members(chat))
    for attribute in ("model_name", "model", "model_id"):
        if isinstance(name := getattr(first, attribute, None), str):
            dialect = _dialect(first)
            return f"{dialect}:{name}" if dialect in ("openai", "anthropic", "local") else name
    return type(first).__name__


def seller_of(chat: Chat) -> Seller:
    """Of a model with fallbacks, the first's. A reply is priced by the model that it names."""
    first, *others = members(chat)
    dialect = _dialect(first)
    name = name_of(first).removeprefix(f"{dialect}:")
    if dialect in ("local", "offline") or not isinstance(first, BaseChatModel):
        return Seller("local" if dialect == "local" and not others else "unknown", name)
    traced, chat = first._get_ls_params(), _without_fallbacks(chat)
    name = next((one for one in option(chat, "model") if isinstance(one, str)), name)
    address = next((one for one in option(first, *_ADDRESSES[:4]) if isinstance(one, str)), None)
    if (client := getattr(first, "root_client", None)) is not None:  # it reads the environment too
        address = str(client.base_url)
    given = ((one, next(option(chat, one), getattr(first, one, None))) for one in _SETTINGS)
    settings = {one: value for one, value in given if isinstance(value, int | float)}
    is_listed = name != type(first).__name__
    return Seller(traced.get("ls_provider", "unknown"), name, address, settings, is_listed)


def _without_fallbacks(chat: Chat) -> Chat:
    if isinstance(chat, RunnableBindingBase):
        return chat.model_copy(update={"bound": _without_fallbacks(chat.bound)})
    return _without_fallbacks(chat.runnable) if isinstance(chat, RunnableWithFallbacks) else chat


def option(chat: Chat, *names: str) -> Iterator[Any]:
    """The values that are set under these names. One that is bound comes before the model's own."""
    if isinstance(chat, RunnableWithFallbacks):
        for member in chat.runnables:
            yield from option(member, *names)
    elif isinstance(chat, RunnableBindingBase):
        yield from filter(None, map(chat.kwargs.get, names))
        yield from option(chat.bound, *names)
    else:
        fields = getattr(chat, "__dict__", {})
        for held in (fields.get("model_kwargs"), fields):
            yield from filter(None, map(held.get, names)) if isinstance(held, Mapping) else ()


def account_of(chat: Chat) -> tuple[str, ...] | None:
    """What a provider counts a rate by: the model, the address and the key. None if unknown."""
    first = next(members(chat))
    if (name := name_of(first)) == type(first).__name__ or _dialect(first) == "offline":
        return None
    return name, *map(str, option(first, *_ADDRESSES)), *sorted(set(secrets_of(first)))


def can_await(chat: Chat) -> bool:
    """Whether `ainvoke` is right on the running loop. If not, the call gets a thread."""
    loop = asyncio.get_running_loop()
    for member in members(chat):
        # LangChain's stand-in for `ainvoke` would queue for the loop's few default threads.
        if getattr(type(member), "_agenerate", None) is BaseChatModel._agenerate:
            return False
        # An SDK's connections belong to the loop that opened them. After a second `asyncio.run`,
        # each would send its request, which is then paid for, and fail to read the reply.
        fields = vars(member)
        client = fields.get("root_async_client") or fields.get("_async_client")
        pool = getattr(client, "_client", None)
        has_sync = fields.get("root_client") or fields.get("_client")
        if pool and has_sync and _home_loops.setdefault(pool, weakref.ref(loop))() is not loop:
            return False
    return True


def can_call_tools(chat: Chat) -> bool:
    unable = BaseChatModel.bind_tools
    return all(getattr(type(one), "bind_tools", unable) is not unable for one in members(chat))


def streams_anyway(chat: Chat) -> bool:
    """Whether `invoke` would stream, as it does for a callback that wants tokens."""
    manager: Any = (var_child_runnable_config.get() or {}).get("callbacks")
    manager = manager if hasattr(manager, "handlers") else None
    return any(
        isinstance(one, BaseChatModel) and one._should_stream(async_api=False, run_manager=manager)
        for one in members(chat)
    )


def lacks_credentials(chat: Any) -> bool:
    """Anthropic's client is made without a key, and would complain only in the middle of a run."""
    kinds = ("api_key", "auth_token", "credentials")
    return _dialect(chat) == "anthropic" and not any(getattr(chat._client, k, None) for k in kinds)


def secrets_of(chat: Chat) -> Iterator[str]:
    for member in members(chat):
        fields = vars(member)
        for held in fields.values():
            if isinstance(held, SecretStr):
                yield held.get_secret_value()
        clients = [fields.get(name) for name in ("root_client", "_client")]
        keys = [getattr(client, "api_key", None) for client in clients]
        for named in (fields, fields.get("default_headers")):
            if isinstance(named, Mapping):
                keys += secrets_in(named, depth=0)
        yield from (key.removeprefix("Bearer ") for key in keys if isinstance(key, str))


def members(chat: Chat) -> Iterator[Chat]:
    """The models inside `bind`, `with_config`, `with_retry` and `with_fallbacks`."""
    if isinstance(chat, RunnableBindingBase):
        yield from members(chat.bound)
    elif isinstance(chat, RunnableWithFallbacks):
        for member in chat.runnables:
            yield from members(member)
    else:
        yield chat


def _dialect(chat: object) -> Dialect:
    if isinstance(chat, LocalModel):
        return "local"
    if isinstance(chat, OfflineModel):
        return "offline"
    # By name, because the providers' packages are optional and slow to import.
    bases = {(cls.__module__.partition(".")[0], cls.__name__) for cls in type(chat).__mro__}
    if ("langchain_openai", "BaseChatOpenAI") in bases:
        return "openai"
    return "anthropic" if ("langchain_anthropic", "ChatAnthropic") in bases else "other"
