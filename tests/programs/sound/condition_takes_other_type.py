"""A loop's condition takes the output."""

from railgraph import Loop, construct_from_module, node


def is_done(last: int) -> bool:
    return last < 3


@node
def halved(amount: int) -> int:
    return amount // 2


looped = halved | Loop(until=is_done)
INPUT = {"amount": 20}
EXPECTED = {"halved": 2}
pipeline = construct_from_module(__name__)
