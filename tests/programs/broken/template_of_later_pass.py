"""From the second pass on, `input` is the node's own output."""

from programs.shapes import OUTLINE, Outline, Verdict

from railgraph import Construct, Loop, Node

outline = Node("outline", fn=lambda: OUTLINE, outputs=Outline)
verdict = Node(
    "verdict",
    outputs=Verdict,
    model="fast",
    prompt="Judge {{ input.name }}",  # error: unknown-template-field
)


again = Loop(lambda verdict: False, max_iterations=2, on_limit="keep")
pipeline = Construct("judged", nodes=[outline, verdict | again])
