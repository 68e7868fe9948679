"""An agent node with no tools is one model call."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


@node(mode="agent", prompt="Judge the manual.", model="fast")
def verdict() -> Verdict: ...


EXPECTED = {"verdict": Verdict}
pipeline = construct_from_module(__name__)
