"""The call fits the function."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import ForwardConstruct, Node


def first(outline: Outline) -> Section:
    return outline.sections[0]


class Flow(ForwardConstruct):
    plan = Node(fn=lambda topic: OUTLINE, outputs=Outline)
    opening = Node(fn=first)

    def forward(self, topic: str):
        return self.opening(outline=self.plan(topic))


INPUT = {"topic": "owls"}
EXPECTED = {"output": Section}
pipeline = Flow()
