"""1,000 async runs at once, times by hand

Each is a chain of five model calls of 100 ms. Each round of each side has a process of its own,
and its memory is how far the peak resident size rises above that after one run.
"""

import asyncio
import functools
import gc
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Iterator
from itertools import pairwise

from railgraph import arun
from sides.figures import Figure
from sides.webs import Sleeper, hand_web, our_web

RUNS, WAIT, ROUNDS = 1_000, 0.1, 3
CHAIN = {name: [before] for before, name in pairwise(["topic", "a", "b", "c", "d", "e"])}


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


async def crowd(is_ours: bool) -> tuple[float, float]:
    model = Sleeper(latency=lambda _: WAIT)
    if is_ours:  # the graph by hand has no limit on the calls under way either
        one = functools.partial(arun, our_web(CHAIN, model, model_concurrency=RUNS))
    else:
        one = hand_web(CHAIN, model.ainvoke).ainvoke
    await one({"topic": "first"})
    gc.collect()
    before, start = peak_megabytes(), time.perf_counter()
    results = await asyncio.gather(*(one({"topic": str(number)}) for number in range(RUNS)))
    seconds = time.perf_counter() - start
    assert [result["e"] for result in results] == ["e"] * RUNS
    return seconds, peak_megabytes() - before


def side(is_ours: bool) -> tuple[float, float]:
    return asyncio.run(crowd(is_ours))


def measure() -> Iterator[Figure]:
    # A process that was spawned would begin with this one's peak as its own.
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        rounds = pool.map(side, [True, False] * ROUNDS, chunksize=1)
    for place, (label, unit) in enumerate((("time", "s"), ("peak memory", "MB"))):
        a, b = (statistics.median(one[place] for one in rounds[first::2]) for first in (0, 1))
        yield Figure(label, a / b, 1, 1, f"{a:.1f} {unit}, by hand {b:.1f}")
