"""Model calls after a prompt is edited

Each prompt of a random graph of 20 nodes is edited in turn, between two runs. A reply depends on
its whole prompt but has few values, so a change may die out. The aim is the number of prompts that
are new to the graph by hand, which makes every call again.
"""

import random
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from railgraph import run
from sides.figures import Figure
from sides.webs import Sleeper, hand_web, our_web, random_web

NODES, REPLIES = 20, 4
TOPIC = {"topic": "tides"}


def reply(prompt: str) -> str:
    return f"answer {zlib.crc32(prompt.encode()) % REPLIES}"


class Asked(BaseCallbackHandler):
    """Notes the prompts. A field of the model would count among its settings, and so in a key."""

    def __init__(self) -> None:
        self._prompts: list[str] = []

    def on_chat_model_start(self, serialized: Any, messages: Any, **_: Any) -> None:
        self._prompts.append(messages[0][-1].text)

    def drained(self) -> list[str]:
        prompts, self._prompts = self._prompts, []
        return prompts


def measure() -> Iterator[Figure]:
    web, asked = random_web(random.Random(0), NODES), Asked()
    model = Sleeper(latency=lambda _: 0, reply=reply, callbacks=[asked])
    hand_web(web, model.invoke).invoke(TOPIC)
    first, ours, by_hand, needed = set(asked.drained()), 0, 0, 0
    for name in web:
        leads = {name: f"{name}, in other words"}
        wanted = hand_web(web, model.invoke, leads).invoke(TOPIC)
        by_hand += len(again := asked.drained())
        needed += len(set(again) - first)
        with tempfile.TemporaryDirectory() as folder:
            options = {"db": Path(folder, "runs.db"), "cache": True}
            run(our_web(web, model, **options), TOPIC)
            assert set(asked.drained()) == first
            result = run(our_web(web, model, leads, **options), TOPIC)
        assert all(result[one] == wanted[one] for one in web)
        ours += len(asked.drained())
    detail = f"{ours} calls in all, of which {needed} were needed; by hand {by_hand}"
    yield Figure(f"mean, {NODES} nodes", ours / NODES, by_hand / NODES, needed / NODES, detail)
