"""The method is written with `def`."""

from programs.shapes import OUTLINE, Outline

from railgraph import ForwardConstruct, Node


class Flow(ForwardConstruct):
    plan = Node(fn=lambda topic: OUTLINE, outputs=Outline)

    def forward(self, topic: str):
        return self.plan(topic)


INPUT = {"topic": "owls"}
EXPECTED = {"output": Outline}
pipeline = Flow()
