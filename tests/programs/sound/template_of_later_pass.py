"""A value that is called by its node's name stays."""

from programs.shapes import OUTLINE, Outline, Verdict

from railgraph import Construct, Loop, Node

outline = Node("outline", fn=lambda: OUTLINE, outputs=Outline)
verdict = Node("verdict", outputs=Verdict, model="fast", prompt="Judge {{ outline.name }}")


EXPECTED = {"verdict": Verdict}
again = Loop(lambda verdict: False, max_iterations=2, on_limit="keep")
pipeline = Construct("judged", nodes=[outline, verdict | again])
