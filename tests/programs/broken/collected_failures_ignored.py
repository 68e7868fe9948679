"""A reader does not allow for the failures that a fan-out collects."""

from railgraph import construct_from_module, node


@node(map_over="texts", on_error="collect")
def numbers(text: str) -> int:
    return int(text)


@node
def total(numbers: list[int]) -> int:  # error: type-mismatch
    return sum(number for number in numbers if isinstance(number, int))


pipeline = construct_from_module(__name__)
