"""One branch gives a call another type."""

from programs.shapes import OUTLINE, Outline, Section, Verdict

from railgraph import ForwardConstruct, Node


def first(outline: Outline) -> Section:
    return outline.sections[0]


class Flow(ForwardConstruct):
    plan = Node(fn=lambda topic: OUTLINE, outputs=Outline)
    judge = Node(fn=lambda value: Verdict(passed=True, reason="fine"), outputs=Verdict)
    opening = Node(fn=first)

    def forward(self, topic: str):
        found = self.plan(topic) if topic else self.judge(topic)
        return self.opening(found)  # error: type-mismatch


pipeline = Flow()
