"""One path returns `None`."""

from programs.shapes import OUTLINE, Outline

from railgraph import ForwardConstruct, Node


class Flow(ForwardConstruct):
    plan = Node(fn=lambda topic: OUTLINE, outputs=Outline)

    def forward(self, topic: str) -> Outline:  # error: output-mismatch
        if topic:
            return self.plan(topic)
        return None


pipeline = Flow()
