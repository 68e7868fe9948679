"""A node has neither a body nor a prompt."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


@node(outputs=Verdict)
def verdict() -> Verdict: ...  # error: empty-body


pipeline = construct_from_module(__name__)
