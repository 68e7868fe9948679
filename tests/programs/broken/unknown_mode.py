"""A node has a mode that does not exist."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


@node(mode="agnet", prompt="Judge the manual.", model="fast")  # error: bad-option
def verdict() -> Verdict: ...


pipeline = construct_from_module(__name__)
