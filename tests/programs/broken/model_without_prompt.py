"""A node has a model but no prompt."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


@node(model="fast")  # error: missing-prompt
def verdict() -> Verdict: ...


pipeline = construct_from_module(__name__)
