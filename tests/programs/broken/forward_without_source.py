"""The method has no `def`."""

from programs.shapes import OUTLINE, Outline

from railgraph import ForwardConstruct, Node


class Flow(ForwardConstruct):
    plan = Node(fn=lambda topic: OUTLINE, outputs=Outline)

    forward = lambda self, topic: self.plan(topic)  # noqa: E731  # error: no-source


pipeline = Flow()
