"""A node with a prompt has only a docstring."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


@node(prompt="Judge the manual.", model="fast")
def verdict() -> Verdict:
    """Whether the manual will do."""


EXPECTED = {"verdict": Verdict}
pipeline = construct_from_module(__name__)
