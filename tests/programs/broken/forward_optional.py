"""An output that may be `None` is passed on."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import ForwardConstruct, Node


def first(outline: Outline) -> Section:
    return outline.sections[0]


class Flow(ForwardConstruct):
    find = Node(fn=lambda topic: OUTLINE, outputs=Outline | None)
    opening = Node(fn=first)

    def forward(self, topic: str):
        return self.opening(self.find(topic))  # error: type-mismatch


pipeline = Flow()
