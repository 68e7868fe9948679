"""Every path returns the declared type."""

from programs.shapes import OUTLINE, Outline

from railgraph import ForwardConstruct, Node


class Flow(ForwardConstruct):
    plan = Node(fn=lambda topic: OUTLINE, outputs=Outline)

    def forward(self, topic: str) -> Outline:
        return self.plan(topic) if topic else OUTLINE


INPUT = {"topic": "owls"}
EXPECTED = {"output": Outline}
pipeline = Flow()
