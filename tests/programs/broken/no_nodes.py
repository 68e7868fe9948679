"""A module's function lacks `@node`."""

from railgraph import construct_from_module


def answer() -> int:
    return 42


pipeline = construct_from_module(__name__)  # error: empty-pipeline
