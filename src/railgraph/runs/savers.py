"""Puts the typed codec between LangGraph and any saver, whose own serializer loses types."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.serde.types import ERROR, TASKS
from langgraph.types import Send

from railgraph.core.codec import Codec
from railgraph.core.drivers import in_thread
from railgraph.core.secrets import redact

Writes = Sequence[tuple[str, Any]]

_MARK = "railgraph/1"


def wrapped(text: str) -> dict[str, str]:
    """Not the bare text, which a saver would copy into every later checkpoint."""
    return {_MARK: text}


def text_of(value: dict[str, str]) -> str:
    return value[_MARK]


@dataclass(frozen=True, slots=True)
class _Sent:
    node: str
    arg: Any


class ThreadedSaver(BaseCheckpointSaver[int]):
    """Its async methods are its plain ones, each on a thread of its own."""

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.wrap_future(in_thread(lambda: self.get_tuple(config)))

    async def alist(self, config: RunnableConfig | None, **how: Any) -> AsyncIterator[Any]:
        for one in await asyncio.wrap_future(in_thread(lambda: [*self.list(config, **how)])):
            yield one

    async def aput(self, *given: Any, **named: Any) -> RunnableConfig:
        return await asyncio.wrap_future(in_thread(lambda: self.put(*given, **named)))

    async def aput_writes(self, *given: Any, **named: Any) -> None:
        await asyncio.wrap_future(in_thread(lambda: self.put_writes(*given, **named)))

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.wrap_future(in_thread(lambda: self.delete_thread(thread_id)))


class TypedSaver(BaseCheckpointSaver[Any]):
    """Give it a `remembering` codec only if the root's nodes write what they have just kept."""

    def __init__(self, inner: BaseCheckpointSaver[Any], codec: Codec) -> None:
        super().__init__()
        self.inner, self._codec = inner, codec
        self._last: dict[str, dict[str, tuple[Any, Any, Any]]] = {}
        """By namespace and channel: a version, its value, and that value wrapped."""
        self.edits: dict[str, str] = {}
        """By namespace: a checkpoint that `update_state` made, if one was read."""

    def get_next_version(self, current: Any, channel: None) -> Any:
        return self.inner.get_next_version(current, channel)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        found = self.inner.get_tuple(config)
        return found and self._loaded(found)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        found = await self.inner.aget_tuple(config)
        return found and self._loaded(found)

    def list(self, config: RunnableConfig | None, **how: Any) -> Iterator[CheckpointTuple]:
        return map(self._loaded, self.inner.list(config, **how))

    async def alist(self, config: RunnableConfig | None, **how: Any) -> AsyncIterator[Any]:
        async for found in self.inner.alist(config, **how):
            yield self._loaded(found)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return self.inner.put(config, self._dumped(config, checkpoint), metadata, new_versions)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        dumped = self._dumped(config, checkpoint)
        return await self.inner.aput(config, dumped, metadata, new_versions)

    def put_writes(
        self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = ""
    ) -> None:
        self.inner.put_writes(config, self._all(config, writes), task_id, task_path)

    async def aput_writes(
        self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = ""
    ) -> None:
        await self.inner.aput_writes(config, self._all(config, writes), task_id, task_path)

    def _all(self, config: RunnableConfig, writes: Writes) -> Writes:
        return [(channel, self._dump(config, channel, value)) for channel, value in writes]

    def _dump(self, config: RunnableConfig, channel: str, value: Any) -> Any:
        if channel == ERROR:  # an exception may hold a request, with its key
            value = redact(repr(value))
        elif channel == TASKS:
            value = _converted(value, _Sent)
        is_nested = config["configurable"].get("checkpoint_ns")  # a flow may change what it kept
        return wrapped(self._codec.dumps(value) if is_nested else self._codec.dumps_again(value))

    def _load(self, channel: str, held: Any) -> Any:
        if not isinstance(held, dict) or held.keys() != {_MARK}:  # another graph wrote it
            return held
        value = self._codec.loads(text_of(held))
        return _converted(value, Send) if channel == TASKS else value

    def _dumped(self, config: RunnableConfig, checkpoint: Checkpoint) -> Checkpoint:
        namespace = config["configurable"].get("checkpoint_ns", "")
        last, now = self._last.get(namespace, {}), {}
        for channel, value in checkpoint["channel_values"].items():
            version, known = checkpoint["channel_versions"].get(channel), last.get(channel)
            is_same = known is not None and known[0] == version and known[1] is value
            now[channel] = (
                known if known and is_same else (version, value, self._dump(config, channel, value))
            )
        self._last[namespace] = now
        return {**checkpoint, "channel_values": {key: held[2] for key, held in now.items()}}

    def _loaded(self, found: CheckpointTuple) -> CheckpointTuple:
        if found.metadata.get("source") == "update":
            self.edits[found.config["configurable"]["checkpoint_ns"]] = found.checkpoint["id"]
        values = {k: self._load(k, v) for k, v in found.checkpoint["channel_values"].items()}
        writes = [(task, k, self._load(k, v)) for task, k, v in found.pending_writes or ()]
        checkpoint: Checkpoint = {**found.checkpoint, "channel_values": values}
        return found._replace(checkpoint=checkpoint, pending_writes=writes)


def _converted(sent: Any, kind: type) -> Any:
    if isinstance(sent, list):
        return [_converted(one, kind) for one in sent]
    return kind(sent.node, sent.arg)
