"""A looped node takes its own output."""

from railgraph import Loop, construct_from_module, node


@node
def halved(amount: int) -> int:
    return amount // 2


looped = halved | Loop(until=lambda last: int(last) < 3)
INPUT = {"amount": 20}
EXPECTED = {"halved": 2}
pipeline = construct_from_module(__name__)
