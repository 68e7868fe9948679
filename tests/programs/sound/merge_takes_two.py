"""A merge function has a default for its second argument."""

from railgraph import construct_from_module, node


def total(variants: list[int], start: int = 1) -> int:
    return sum(variants, start)


@node(ensemble_n=2, merge_fn=total)
def guess() -> int:
    return 4


EXPECTED = {"guess": 9}
pipeline = construct_from_module(__name__)
