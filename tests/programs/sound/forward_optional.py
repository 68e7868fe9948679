"""`None` is ruled out first."""

from programs.shapes import OUTLINE, Outline, Section

from railgraph import ForwardConstruct, Node


def first(outline: Outline) -> Section:
    return outline.sections[0]


class Flow(ForwardConstruct):
    find = Node(fn=lambda topic: OUTLINE, outputs=Outline | None)
    opening = Node(fn=first)

    def forward(self, topic: str):
        if (found := self.find(topic)) is None:
            return None
        return self.opening(found)


INPUT = {"topic": "owls"}
EXPECTED = {"output": Section}
pipeline = Flow()
