"""Graphs of model calls in any shape, for both sides, and the model that answers them."""

import asyncio
import inspect
import random
import time
from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, StateGraph

from railgraph import Construct, compile, node

Web = Mapping[str, list[str]]
"""What each node reads: earlier nodes, or the input `topic`."""


def first_line(prompt: str) -> str:
    return prompt.partition("\n")[0]


class Sleeper(BaseChatModel):
    """Takes as long over a prompt as `latency` says for its first line."""

    latency: Callable[[str], float]
    reply: Callable[[str], str] = first_line

    @property
    def _llm_type(self) -> str:
        return "sleeper"

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        time.sleep(self.latency(first_line(messages[-1].text)))
        return self._result(messages)

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        await asyncio.sleep(self.latency(first_line(messages[-1].text)))
        return self._result(messages)

    def _result(self, messages: list[BaseMessage]) -> ChatResult:
        usage = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12}
        message = AIMessage(self.reply(messages[-1].text), usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=message)])


def random_web(chance: random.Random, size: int) -> Web:
    """Each node reads up to two of those before it, or else the input."""
    web: dict[str, list[str]] = {}
    for number in range(size):
        web[f"n{number}"] = chance.sample([*web], min(number, chance.randint(0, 2))) or ["topic"]
    return web


def our_web(web: Web, model: Sleeper, leads: Mapping[str, str] = {}, **options: Any) -> Any:
    """A prompt is its lead, by default the node's name, and a line for each value it reads."""
    nodes = []
    for name, reads in web.items():
        scope: dict[str, Any] = {}
        exec(f"def {name}({', '.join(f'{one}: str' for one in reads)}) -> str: ...", scope)
        prompt = "\n".join([leads.get(name, name), *(f"{{{{ {one} }}}}" for one in reads)])
        nodes.append(node(prompt=prompt)(scope[name]))
    return compile(Construct("web", nodes=nodes), models=model, **options)


def hand_web(web: Web, ask: Callable[[str], Any], leads: Mapping[str, str] = {}) -> Any:
    """`ask` is a model's `invoke` or `ainvoke`."""

    def asking(name: str) -> Any:
        def prompt(state: dict[str, str]) -> str:
            return "\n".join([leads.get(name, name), *(state[one] for one in web[name])])

        async def awaiting(state: dict[str, str]) -> dict[str, str]:
            return {name: (await ask(prompt(state))).content}

        if inspect.iscoroutinefunction(ask):
            return awaiting
        return lambda state: {name: ask(prompt(state)).content}

    state = TypedDict("State", dict.fromkeys(["topic", *web], str), total=False)
    graph = StateGraph(state)
    for name, reads in web.items():
        after = [one for one in reads if one in web] or [START]
        graph.add_node(name, asking(name), input_schema=state)
        graph.add_edge(after if len(after) > 1 else after[0], name)
    return graph.compile()
