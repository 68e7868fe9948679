"""A node with no body has a prompt."""

from programs.shapes import Verdict

from railgraph import construct_from_module, node


@node(outputs=Verdict, prompt="Judge the manual.", model="fast")
def verdict() -> Verdict: ...


EXPECTED = {"verdict": Verdict}
pipeline = construct_from_module(__name__)
