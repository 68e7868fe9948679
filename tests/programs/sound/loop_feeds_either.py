"""`feeds=` says which parameter takes a loop's output."""

from railgraph import Loop, construct_from_module, node


@node
def grown(step: int, total: int) -> int:
    return total + step


looped = grown | Loop(until=lambda total: total > 6, feeds="total")
INPUT = {"step": 3, "total": 1}
EXPECTED = {"grown": 7}
pipeline = construct_from_module(__name__)
