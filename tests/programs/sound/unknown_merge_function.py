"""An ensemble names a function of its module."""

from railgraph import construct_from_module, node


def largest(variants: list[int]) -> int:
    return max(variants)


@node(ensemble_n=3, merge_fn="largest")
def guess() -> int:
    return 4


EXPECTED = {"guess": 4}
pipeline = construct_from_module(__name__)
