"""Wall time of 64 items that each wait 100 ms, times the ideal for the limit"""

import asyncio
import math
import time
from collections.abc import Iterator

from railgraph import arun, run
from sides.fan_outs import hand_fan_out, our_fan_out
from sides.figures import Figure
from sides.timing import medians

ITEMS, WAIT = 64, 0.1


def wait(item: int) -> int:
    time.sleep(WAIT)
    return item


def measure() -> Iterator[Figure]:
    given, hand = {"items": list(range(ITEMS))}, hand_fan_out(wait)
    for limit in (8, 32, 64):
        ours = our_fan_out(wait, max_concurrency=limit)
        assert run(ours, given)["done"] == given["items"]
        ideal = math.ceil(ITEMS / limit) * WAIT
        sync, looped, theirs = medians(
            3,
            time.perf_counter,
            lambda g=ours: run(g, given),
            lambda g=ours: asyncio.run(arun(g, given)),
            lambda n=limit: hand.invoke(given, {"max_concurrency": n}),
        )
        detail = f"the ideal is {ideal * 1e3:.0f} ms"
        for way, taken in (("run", sync), ("arun", looped)):
            yield Figure(
                f"{limit} at a time, {way}", taken / ideal, theirs / ideal, 1.5, detail, False
            )
    ours = our_fan_out(wait)
    a, b = medians(3, time.perf_counter, lambda: run(ours, given), lambda: hand.invoke(given))
    detail = f"{a * 1e3:.0f} ms, by hand {b * 1e3:.0f}"
    yield Figure("no limit given, times by hand", a / b, 1, None, detail, False)
