import itertools
import math

import pytest

from railgraph.evaluation.statistics import Share, latency_of, sign_test


@pytest.mark.parametrize(
    (
        "passed",
        "total",
        "low",
        "high",
    ),  # from SciPy's binomtest(...).proportion_ci(method="wilson")
    [
        (0, 10, 0, 0.277533),
        (8, 10, 0.490162, 0.943318),
        (1, 1, 0.206549, 1),
        (81, 263, 0.255289, 0.366210),
    ],
)
def test_the_interval_is_wilsons(passed, total, low, high):
    assert Share(passed, total).interval == pytest.approx((low, high), abs=1e-6)


def test_the_paired_test_counts_every_split_that_is_as_uneven():
    for wins, losses in itertools.product(range(9), repeat=2):
        tosses = wins + losses
        uneven = (k for k in range(tosses + 1) if abs(2 * k - tosses) >= abs(wins - losses))
        assert sign_test(wins, losses) == sum(math.comb(tosses, k) for k in uneven) / 2**tosses
    assert sign_test(3000, 3000) == 1


def test_percentiles_lie_between_the_measurements():
    latency = latency_of(range(101, 0, -1))
    assert (latency.p50, latency.p95, latency.count) == (51, 96, 101)
    assert (latency_of([2]).p95, latency_of([])) == (2, None)
