"""Usage and the token budget."""

import pytest

from railgraph.core.errors import BudgetError
from railgraph.core.usage import Usage
from railgraph.models.meter import Meter


def places(meter, node, prompt=""):
    return min(limit.size for limit in meter.limits(node, prompt))


def test_usage_is_kept_by_node():
    meter = Meter(None)
    for node in ("outer.a", "outer.a", "outer.b", "outermost"):
        meter.record(tuple(node.split(".")), Usage(3, 2, 1))
    assert meter.usage() == Usage(12, 8, 4)
    assert meter.usage().by_node["outer.a"] == Usage(6, 4, 2)
    assert meter.usage_of(("outer",)) == Usage(9, 6, 3)
    assert meter.usage_of(("idle",)) == Usage()
    assert meter.limits("outer.a", "") == []


def test_calls_at_a_time_follow_what_is_left():
    meter = Meter(1000)
    assert places(meter, "plan") == 1
    meter.record(("plan",), Usage(5, 5, 1))
    assert places(meter, "plan") == 99
    assert places(meter, "write") == 1
    meter.record(("write",), Usage(10, 190, 1))
    assert places(meter, "write") == 3
    assert places(meter, "write", "long " * 400) == 1


def test_no_call_starts_once_the_budget_is_spent():
    meter = Meter(10)
    meter.record(("a",), Usage(9, 0, 1))
    with meter.calling() as record:
        record(("a",), Usage(0, 1, 1))
    with pytest.raises(BudgetError, match="10 tokens"), meter.calling():
        pass


def test_a_call_counts_from_its_start_and_only_if_it_is_answered():
    meter = Meter(None, most_calls=2)
    with meter.calling(), meter.calling(), pytest.raises(BudgetError), meter.calling():
        pass
    with meter.calling() as record:
        record(("a",), Usage(1, 1, 1))
        with meter.calling() as again:
            again(("a",), Usage(1, 1, 1))
    with pytest.raises(BudgetError, match="max_model_calls=2"), meter.calling():
        pass
