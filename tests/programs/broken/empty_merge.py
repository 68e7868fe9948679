"""The variants would be paid for, and merged into nothing."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


def first(variants: list[Verdict]) -> Verdict:  # error: empty-body
    """Take the first."""


@node(prompt="Judge it", model="fast", ensemble_n=2, merge_fn=first)
def verdict() -> Verdict: ...


pipeline = construct_from_module(__name__)
