"""A looped node cannot take its own output."""

from railgraph import Loop, construct_from_module, node


@node
def halved(amount: int) -> str:
    return str(amount // 2)


looped = halved | Loop(until=lambda last: int(last) < 3)  # error: bad-loop
pipeline = construct_from_module(__name__)
