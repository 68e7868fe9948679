"""A merge function takes any sequence of variants."""

from collections.abc import Sequence

from railgraph import construct_from_module, node


def total(variants: Sequence[int]) -> int:
    return sum(variants)


@node(ensemble_n=3, merge_fn=total)
def guess() -> int:
    return 4


EXPECTED = {"guess": 12}
pipeline = construct_from_module(__name__)
