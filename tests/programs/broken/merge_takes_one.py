"""A merge function takes one variant, not the list."""

from railgraph import construct_from_module, node


def total(variants: int) -> int:
    return variants


@node(ensemble_n=3, merge_fn=total)  # error: merge-type
def guess() -> int:
    return 4


pipeline = construct_from_module(__name__)
