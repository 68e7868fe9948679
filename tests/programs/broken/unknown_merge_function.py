"""An ensemble misspells its merge function."""

from railgraph import construct_from_module, node


def largest(variants: list[int]) -> int:
    return max(variants)


@node(ensemble_n=3, merge_fn="largets")  # error: missing-merge
def guess() -> int:
    return 4


pipeline = construct_from_module(__name__)
