"""A call has an argument too many."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import ForwardConstruct, Node


def first(outline: Outline) -> Section:
    return outline.sections[0]


class Flow(ForwardConstruct):
    plan = Node(fn=lambda topic: OUTLINE, outputs=Outline)
    opening = Node(fn=first)

    def forward(self, topic: str):
        return self.opening(self.plan(topic), 1)  # error: bad-call


pipeline = Flow()
