"""The field exists."""

from programs.shapes import OUTLINE, Outline

from railgraph import ForwardConstruct, Node


class Flow(ForwardConstruct):
    plan = Node(fn=lambda topic: OUTLINE, outputs=Outline)

    def forward(self, topic: str):
        return [part.title for part in self.plan(topic).sections]


INPUT = {"topic": "owls"}
EXPECTED = {"output": ["Setup", "Care"]}
pipeline = Flow()
