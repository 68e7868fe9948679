"""One function serves two nodes."""

from railgraph import Construct, Node


def doubled(amount: int) -> int:
    return 2 * amount


pipeline = Construct("twice", nodes=[doubled, Node("again", fn=doubled)])
INPUT = {"amount": 1}
EXPECTED = {"again": 4}
