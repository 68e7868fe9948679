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

from railgraph import run
from sides.figures import Figure
from sides.webs import Sleeper, hand_web, our_web, random_web

NODES, REPLIES = 20, 4
TOPIC = {"topic": "tides"}


def measure() -> Iterator[Figure]:
    asked: list[str] = []

    def reply(prompt: str) -> str:
        asked.append(prompt)
        return f"answer {zlib.crc32(prompt.encode()) % REPLIES}"

    def drained() -> list[str]:
        return [asked.pop() for _ in range(len(asked))]

    web, model = random_web(random.Random(0), NODES), Sleeper(latency=lambda _: 0, reply=reply)
    hand_web(web, model.invoke).invoke(TOPIC)
    first, ours, by_hand, needed = set(drained()), 0, 0, 0
    for name in web:
        leads = {name: f"{name}, in other words"}
        wanted = hand_web(web, model.invoke, leads).invoke(TOPIC)
        by_hand += len(again := drained())
        needed += len(set(again) - first)
        with tempfile.TemporaryDirectory() as folder:
            options = {"db": Path(folder, "runs.db"), "cache": True}
            run(our_web(web, model, **options), TOPIC)
            assert set(drained()) == first
            result = run(our_web(web, model, leads, **options), TOPIC)
        assert all(result[one] == wanted[one] for one in web)
        ours += len(drained())
    detail = f"{ours} calls in all, of which {needed} were needed; by hand {by_hand}"
    yield Figure(f"mean, {NODES} nodes", ours / NODES, by_hand / NODES, needed / NODES, detail)
