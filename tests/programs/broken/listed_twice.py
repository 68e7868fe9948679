"""One node is listed twice."""

from railgraph import Construct


def doubled(amount: int) -> int:
    return 2 * amount


pipeline = Construct("twice", nodes=[doubled, doubled])  # error: duplicate-name
