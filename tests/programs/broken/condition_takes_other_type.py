"""A loop's condition takes another type than the output."""

from programs.shapes import Verdict

from railgraph import Loop, construct_from_module, node


def is_done(last: Verdict) -> bool:
    return last.passed


@node
def halved(amount: int) -> int:
    return amount // 2


looped = halved | Loop(until=is_done)  # error: condition-type
pipeline = construct_from_module(__name__)
