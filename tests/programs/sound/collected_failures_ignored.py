"""A reader allows for the failures that a fan-out collects."""

from railgraph import Failure, construct_from_module, node


@node(map_over="texts", on_error="collect")
def numbers(text: str) -> int:
    return int(text)


@node
def total(numbers: list[int | Failure]) -> int:
    return sum(number for number in numbers if isinstance(number, int))


INPUT = {"texts": ["1", "x", "2"]}
EXPECTED = {"total": 3}
pipeline = construct_from_module(__name__)
