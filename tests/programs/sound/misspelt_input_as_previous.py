"""The parameter that names nothing gets the previous output."""

from railgraph import Construct, Node


def join(score: int, rest: int) -> int:
    return score + rest


INPUT = {"text": "abc"}
EXPECTED = {"join": 9}
steps = [Node("score", fn=lambda text: len(text)), Node("twice", fn=lambda n: 2 * n)]
pipeline = Construct("sum", nodes=[*steps, Node("join", fn=join)])
