"""Times the sides of a comparison by turns, so that a change in the machine's speed hits all."""

import gc
import statistics
from collections.abc import Callable


def medians(rounds: int, clock: Callable[[], float], *sides: Callable[[], object]) -> list[float]:
    """The median time of each side, after one round to warm up."""
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(rounds + 1):
        for side, taken in zip(sides, times, strict=True):
            gc.collect()
            start = clock()
            side()
            taken.append(clock() - start)
    return [statistics.median(taken[1:]) for taken in times]
