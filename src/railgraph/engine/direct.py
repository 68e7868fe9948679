"""Runs a graph node without the span that LangGraph opens for it, when nothing is listening."""

from __future__ import annotations

import asyncio
import contextvars
from typing import Any

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal._runnable import RunnableSeq
from langgraph.pregel._read import PregelNode


def streamline(node: PregelNode) -> None:
    """A copy of the node, which LangGraph makes to change it, is an ordinary one again."""
    if type(sequence := node.node) is RunnableSeq:
        sequence.__class__ = _Direct


class _Direct(RunnableSeq):
    """The node's work, in a context of its own, and then its writers."""

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if config is None or _is_watched(config):
            return super().invoke(input, config, **kwargs)
        work, *writers = self.steps
        output = _context_of(config).run(work.invoke, input, config, **kwargs)
        for writer in writers:
            output = writer.invoke(output, config)
        return output

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if config is None or _is_watched(config):
            return await super().ainvoke(input, config, **kwargs)
        work = self.steps[0].ainvoke(input, config, **kwargs)
        output = await asyncio.create_task(work, context=_context_of(config))
        for writer in self.steps[1:]:
            output = await writer.ainvoke(output, config)
        return output


def _is_watched(config: RunnableConfig) -> bool:
    """Tracers and LangGraph's own stream of messages are handlers too."""
    manager = config.get("callbacks")
    return not isinstance(manager, BaseCallbackManager) or bool(manager.handlers)


def _context_of(config: RunnableConfig) -> contextvars.Context:
    context = contextvars.copy_context()
    context.run(var_child_runnable_config.set, config)
    return context
