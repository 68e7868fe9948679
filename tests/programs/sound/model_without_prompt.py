"""A node has a model and a prompt."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


@node(model="fast", prompt="Judge the manual.")
def verdict() -> Verdict: ...


EXPECTED = {"verdict": Verdict}
pipeline = construct_from_module(__name__)
