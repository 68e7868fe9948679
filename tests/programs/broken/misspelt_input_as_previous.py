"""A misspelt node must not be met by the previous one."""

from railgraph import Construct, Node


def join(scroe: int, rest: int) -> int:  # error: unknown-input
    return scroe + rest


steps = [Node("score", fn=lambda text: len(text)), Node("twice", fn=lambda n: 2 * n)]
pipeline = Construct("sum", nodes=[*steps, Node("join", fn=join)])
