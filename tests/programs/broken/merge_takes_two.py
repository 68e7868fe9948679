"""A merge function needs a second argument."""

from railgraph import construct_from_module, node


def total(variants: list[int], start: int) -> int:
    return sum(variants, start)


@node(ensemble_n=2, merge_fn=total)  # error: merge-type
def guess() -> int:
    return 4


pipeline = construct_from_module(__name__)
