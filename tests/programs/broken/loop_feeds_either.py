"""Two parameters could take a loop's output."""

from railgraph import Loop, construct_from_module, node


@node
def grown(step: int, total: int) -> int:
    return total + step


looped = grown | Loop(until=lambda total: total > 6)  # error: bad-loop
pipeline = construct_from_module(__name__)
