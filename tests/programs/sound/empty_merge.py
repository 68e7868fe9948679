"""The merge function has a body."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


def first(variants: list[Verdict]) -> Verdict:
    return variants[0]


@node(prompt="Judge it", model="fast", ensemble_n=2, merge_fn=first)
def verdict() -> Verdict: ...


EXPECTED = {"verdict": Verdict}
pipeline = construct_from_module(__name__)
