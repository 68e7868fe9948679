"""A field is misspelt."""

from programs.shapes import OUTLINE, Outline

from railgraph import ForwardConstruct, Node


class Flow(ForwardConstruct):
    plan = Node(fn=lambda topic: OUTLINE, outputs=Outline)

    def forward(self, topic: str):
        return [part.titel for part in self.plan(topic).sections]  # error: unknown-attribute


pipeline = Flow()
