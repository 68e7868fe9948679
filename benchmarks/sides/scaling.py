"""Cost of a fan-out's item, large over small

The function does next to nothing. Memory is the peak of what Python allocates during the run.
"""

import functools
import gc
import time
import tracemalloc
from collections.abc import Callable, Iterator

from railgraph import run
from sides.fan_outs import hand_fan_out, our_fan_out
from sides.figures import Figure
from sides.timing import medians

AIM = 1.3


def double(item: int) -> int:
    return 2 * item


def peak_of(work: Callable[[], object]) -> int:
    gc.collect()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def growth(label: str, unit: str, ours: list[float], by_hand: list[float] | None) -> Figure:
    detail = "{:,.0f} then {:,.0f} {}".format(*ours, unit)
    detail += ", by hand {:,.0f} then {:,.0f}".format(*by_hand) if by_hand else ""
    return Figure(label, ours[1] / ours[0], by_hand and by_hand[1] / by_hand[0], AIM, detail)


def measure() -> Iterator[Figure]:
    ours, hand = functools.partial(run, our_fan_out(double)), hand_fan_out(double).invoke

    def over(side: Callable[..., dict[str, list[int]]], count: int) -> Callable[[], None]:
        def work() -> None:
            assert side({"items": list(range(count))})["done"] == list(range(0, 2 * count, 2))

        return work

    def cpu(count: int, rounds: int, *sides: Callable[..., dict[str, list[int]]]) -> list[float]:
        taken = medians(rounds, time.process_time, *(over(side, count) for side in sides))
        return [one / count * 1e6 for one in taken]

    (a, b), (c, d) = cpu(100, 15, ours, hand), cpu(5_000, 1, ours, hand)
    yield growth("CPU, 5,000 over 100", "us", [a, c], [b, d])
    # By hand, 50,000 items would take many minutes.
    yield growth("CPU, 50,000 over 5,000", "us", [c, *cpu(50_000, 1, ours)], None)
    peaks = [peak_of(over(ours, count)) / count for count in (5_000, 50_000)]
    yield growth("memory, 50,000 over 5,000", "bytes", peaks, None)
