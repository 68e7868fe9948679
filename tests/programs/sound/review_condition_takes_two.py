"""The condition of a review reads the output from the state."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


def is_doubtful(state) -> bool:
    return not state.verdict.passed


@node(interrupt_when=is_doubtful)
def verdict() -> Verdict:
    return Verdict(passed=True, reason="Clear.")


EXPECTED = {"verdict": Verdict}
pipeline = construct_from_module(__name__)
