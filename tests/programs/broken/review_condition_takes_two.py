"""The condition of a review has two parameters, and gets only the state."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


def is_doubtful(state, verdict) -> bool:
    return not verdict.passed


@node(interrupt_when=is_doubtful)  # error: condition-type
def verdict() -> Verdict:
    return Verdict(passed=True, reason="Clear.")


pipeline = construct_from_module(__name__)
